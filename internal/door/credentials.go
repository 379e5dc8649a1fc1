package door

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

// credential identifies whose rate limit and concurrency limit a request counts against.
type credential struct {
	name     string
	inactive bool
}

// limitKey returns the key of the credential's limits. Inactive credentials have a separate key, so that a revoked
// child grant cannot use up the limits that it shared with its active relatives.
func (c credential) limitKey() string {
	if c.inactive {
		return "inactive " + c.name
	}
	return c.name
}

// cachedFailure is the error with which a credential was refused, and a rate limit on checking it again.
type cachedFailure struct {
	err     error
	retries *rate.Limiter
}

type digest [sha256.Size]byte

// digestOf returns the cache key of a request's credentials, including any DPoP proofs that are passed.
func digestOf(credentials verify.Credentials, proofs ...string) digest {
	text := fmt.Appendf(nil, "%q %t %q %q", credentials.Token, credentials.DPoPScheme, credentials.SVID, proofs)
	for _, certificate := range credentials.Certificates {
		text = append(text, certificate.Raw...)
	}
	return sha256.Sum256(text)
}

// identify authenticates a request and counts it against its credential's limits. If the door has seen the credential
// before, the limits are applied first, so that excess requests never reach the database.
func (d *Door[P]) identify(req *activeRequest) (caller P, err error) {
	credentials := Credentials(req.request)
	key := digestOf(credentials)
	before, known := d.limits.known.Find(key)
	var name string
	if known {
		if err := req.countAs(before); err != nil {
			return caller, err
		}
		caller, name, err = d.authenticate(req.context(), credentials)
	} else {
		caller, name, err = d.authenticateNew(req, credentials)
	}
	if isUnauthenticated(err) {
		d.limits.known.Delete(key)
	}
	if err != nil {
		return caller, err
	}
	now := credential{name: name, inactive: d.Inactive != nil && d.Inactive(caller)}
	if known && now == before {
		return caller, nil
	}
	d.limits.known.Delete(key)
	d.limits.known.Get(key, func() credential { return now })
	return caller, req.countAs(now)
}

// authenticateNew authenticates a credential that is not in the cache. Valid and invalid ones cannot be told apart
// beforehand, so they all wait for one semaphore, and failures are rate limited while they hold it. A flood of invalid
// tokens therefore delays only the first request of a new valid one.
func (d *Door[P]) authenticateNew(req *activeRequest, credentials verify.Credentials) (caller P, name string, err error) {
	l, ctx, key := d.limits, req.request.Context(), digestOf(credentials, credentials.Proofs...)
	if last, refused := l.refused.Find(key); refused {
		mayRetry := last.retries.Allow()
		if !mayRetry {
			return caller, "", last.err
		}
	}
	releaseSlots := l.anonymousRequests.TryAcquire(req.address(), req.slots())
	if releaseSlots == nil {
		return caller, "", errTooManyAnonymousRequests
	}
	defer releaseSlots()
	release, err := l.lookups.Acquire(ctx, req.address(), 1)
	if err != nil {
		return caller, "", err
	}
	defer release()
	caller, name, err = d.authenticate(ctx, credentials)
	if err == nil {
		l.refused.Delete(key)
		return caller, name, nil
	}
	if isUnauthenticated(err) {
		l.refused.Get(key, func() *cachedFailure { return &cachedFailure{err, rate.NewLimiter(RetryLookupRate, 2*RetryLookupRate)} })
	}
	_ = l.failedLookups.Wait(context.WithoutCancel(ctx)) // cannot fail; a disconnect must not shorten the delay
	return caller, "", err
}

func isUnauthenticated(err error) bool {
	denial, is := errors.AsType[*kernel.Denial](err)
	return is && denial.Kind == kernel.Unauthenticated
}

// Credentials collects a request's token, DPoP proofs, JWT SVID and client certificates. It does not verify them.
func Credentials(r *http.Request) verify.Credentials {
	credentials := verify.Credentials{Method: r.Method, Path: r.URL.Path, Proofs: r.Header.Values("DPoP"), SVID: r.Header.Get(api.SVIDHeader)}
	credentials.Token, credentials.DPoPScheme = Token(r.Header.Get("Authorization"))
	if r.TLS != nil {
		credentials.Certificates = r.TLS.PeerCertificates
	}
	return credentials
}

// Token returns the token in an Authorization header, if there is one, and whether its scheme is DPoP.
func Token(authorization string) (token string, bound bool) {
	if fields := strings.Fields(authorization); len(fields) == 2 {
		bound = strings.EqualFold(fields[0], "DPoP")
		if bound || strings.EqualFold(fields[0], "Bearer") {
			token = fields[1]
		}
	}
	return token, bound
}
