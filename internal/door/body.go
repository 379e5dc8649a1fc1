package door

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

// receiveBody reads the whole body into memory. A large body first waits for its share of the door's receive buffers,
// and then for the memory to decode it.
//
// The body is read even if the route takes none. Until it has been read, net/http cannot detect that the caller has
// disconnected, so a worker that has gone could be given a lease.
func (req *activeRequest) receiveBody(limit int64) error {
	length := req.request.ContentLength
	switch {
	case length == 0:
		return nil
	case length > limit:
		return tooLarge(limit)
	case length < 0:
		length = limit
	}
	var body bytes.Buffer
	if req.request.ContentLength <= smallBody { // a body of unknown length is usually small too
		if err := req.readUpTo(&body, smallBody); err != nil {
			return err
		}
	}
	if req.unread {
		room, err := req.reserveBytes(length)
		if err != nil {
			return err
		}
		defer room.Release()
		body.Grow(int(max(req.request.ContentLength, 0)) + bytes.MinRead)
		if err := req.readUpTo(&body, limit); err != nil {
			return err
		}
	}
	if req.unread {
		return tooLarge(limit)
	}
	req.request.Body = io.NopCloser(&body)
	return req.reserveDecoded(body.Bytes())
}

// readUpTo reads until the body ends or is longer than limit. It sets req.unread in the second case.
func (req *activeRequest) readUpTo(body *bytes.Buffer, limit int64) error {
	_ = req.control.SetReadDeadline(time.Now().Add(BodyTimeout)) // fails only if the caller has disconnected
	_, err := body.ReadFrom(io.LimitReader(req.request.Body, limit+1-int64(body.Len())))
	if err != nil {
		return Problem(http.StatusBadRequest, "the body was not received completely: %v", err)
	}
	_ = req.control.SetReadDeadline(time.Time{})
	req.unread = int64(body.Len()) > limit
	return nil
}

// reserveBytes waits until the door may receive a body of this length.
func (req *activeRequest) reserveBytes(length int64) (*ratelimit.Reservation, error) {
	if req.caller.Inactive {
		if err := req.caller.Charge(min(int(length/smallBody), InactiveBurst/2)); err != nil {
			return nil, err
		}
	}
	_ = req.control.SetReadDeadline(time.Time{}) // waiting for memory does not count against the caller's timeout
	return req.waitFor(req.limits.bodyBytes, length)
}

// reserveDecoded waits for the memory to decode a body. Once the proposal is decided, the reservation shrinks to what
// the request retains while it waits for the outcome.
func (req *activeRequest) reserveDecoded(body []byte) error {
	weight := ratelimit.MemoryCost(body)
	if weight <= slotBytes {
		return nil
	}
	decoded := ratelimit.DecodedSize(body)
	if decoded > max(maxDecodedBody, maxExpansion*int64(len(body))) {
		return Problem(http.StatusRequestEntityTooLarge,
			"the request has so many JSON values that it would take more than %d MiB to decode", maxDecodedBody>>20)
	}
	memory, err := req.waitFor(req.limits.bodyMemory, weight)
	if err != nil {
		return err
	}
	retained := retainedCopies*int64(len(body)) + decoded
	req.caller.OnDecided = func() { memory.Shrink(retained) }
	req.onRelease(func() {
		ratelimit.CollectGarbage(weight)
		memory.Release()
	})
	return nil
}

func (req *activeRequest) waitFor(pool *ratelimit.Semaphore, amount int64) (*ratelimit.Reservation, error) {
	ctx, cancel := context.WithTimeout(req.request.Context(), ratelimit.MaxMemoryWait)
	defer cancel()
	reservation, err := pool.Reserve(ctx, req.caller.Name, amount)
	if err != nil {
		return nil, Problem(http.StatusServiceUnavailable,
			"too many large requests are in progress; this request waited %s, and was not processed", ratelimit.MaxMemoryWait)
	}
	return reservation, nil
}

func tooLarge(limit int64) error {
	return Problem(http.StatusRequestEntityTooLarge, "a request may have at most %d bytes", limit)
}

// PeekBody returns the body of a request that a door has received, and leaves it readable for the next handler.
func PeekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // cannot fail, because the body is in memory
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}
