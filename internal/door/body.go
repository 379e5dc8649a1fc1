package door

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

// receive reads the body, even for a route that takes none: until it has been read, net/http cannot see the caller
// leave, and a worker that has gone would be given a lease. It waits for room for the bytes, and then for the memory to decode them.
func (x *exchange) receive(most int64) error {
	length := x.request.ContentLength
	switch {
	case length == 0:
		return nil
	case length > most:
		return tooLarge(most)
	case length < 0:
		length = most
	}
	var body bytes.Buffer
	if x.request.ContentLength <= smallBody { // one of unknown length is usually small too
		if err := x.read(&body, smallBody); err != nil {
			return err
		}
	}
	if x.unread {
		room, err := x.reserve(length)
		if err != nil {
			return err
		}
		defer room.Release()
		body.Grow(int(max(x.request.ContentLength, 0)) + bytes.MinRead)
		if err := x.read(&body, most); err != nil {
			return err
		}
	}
	if x.unread {
		return tooLarge(most)
	}
	x.request.Body = io.NopCloser(&body)
	return x.reserveDecoded(body.Bytes())
}

// read goes on until the body ends or is longer than most.
func (x *exchange) read(body *bytes.Buffer, most int64) error {
	_ = x.control.SetReadDeadline(time.Now().Add(BodyTimeout)) // it fails only if the caller has gone
	_, err := body.ReadFrom(io.LimitReader(x.request.Body, most+1-int64(body.Len())))
	if err != nil {
		return Problem(http.StatusBadRequest, "the body did not arrive whole: %v", err)
	}
	_ = x.control.SetReadDeadline(time.Time{})
	x.unread = int64(body.Len()) > most
	return nil
}

func (x *exchange) reserve(length int64) (*ratelimit.Reservation, error) {
	if x.caller.Inactive {
		if err := x.caller.Charge(min(int(length/smallBody), LapsedBurst/2)); err != nil {
			return nil, err
		}
	}
	_ = x.control.SetReadDeadline(time.Time{}) // the wait is not the caller's fault
	return x.await(x.limits.bodyBytes, length)
}

func (x *exchange) reserveDecoded(body []byte) error {
	weight := ratelimit.MemoryCost(body)
	if weight <= slotBytes {
		return nil
	}
	decoded := ratelimit.DecodedSize(body)
	if decoded > max(MaxDecodedBody, maxExpansion*int64(len(body))) {
		return Problem(http.StatusRequestEntityTooLarge, "the request has so many JSON values that it would take more than %d MiB to decode", MaxDecodedBody>>20)
	}
	memory, err := x.await(x.limits.bodyMemory, weight)
	if err != nil {
		return err
	}
	retained := retainedCopies*int64(len(body)) + decoded
	x.caller.OnDecided = func() { memory.Shrink(retained) }
	x.onEnd(func() {
		ratelimit.CollectGarbage(weight)
		memory.Release()
	})
	return nil
}

func (x *exchange) await(pool *ratelimit.Semaphore, amount int64) (*ratelimit.Reservation, error) {
	ctx, cancel := context.WithTimeout(x.request.Context(), ratelimit.MaxMemoryWait)
	defer cancel()
	reservation, err := pool.Reserve(ctx, x.caller.Name, amount)
	if err != nil {
		return nil, Problem(http.StatusServiceUnavailable, "too many large requests are under way; this one waited %s, and was not looked at", ratelimit.MaxMemoryWait)
	}
	return reservation, nil
}

func tooLarge(most int64) error {
	return Problem(http.StatusRequestEntityTooLarge, "a request may have at most %d bytes", most)
}
