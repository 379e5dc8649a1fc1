package door

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

// credential is how a caller's requests are counted.
type credential struct {
	name   string
	lapsed bool
}

// account keeps a revoked child from using up the limits of its live family.
func (c credential) account() string {
	if c.lapsed {
		return "lapsed " + c.name
	}
	return c.name
}

// refusal is how a credential was last refused, and how often it may be checked again.
type refusal struct {
	err     error
	retries *rate.Limiter
}

type digest [sha256.Size]byte

// digestOf stands for the credential that a request shows, with any proofs.
func digestOf(shown verify.Credentials, proofs ...string) digest {
	text := fmt.Appendf(nil, "%q %t %q %q", shown.Token, shown.DPoPScheme, shown.SVID, proofs)
	for _, certificate := range shown.Certificates {
		text = append(text, certificate.Raw...)
	}
	return sha256.Sum256(text)
}

// identify authenticates a request, and counts it. A credential that the door has
// seen before meets its own limits before the database hears of it.
func (d *Door[P]) identify(x *exchange) (caller P, err error) {
	shown := Shown(x.request)
	key := digestOf(shown)
	before, known := d.limits.known.Find(key)
	var name string
	if known {
		if err := x.countAs(before); err != nil {
			return caller, err
		}
		caller, name, err = d.authenticate(x.context(), shown)
	} else {
		caller, name, err = d.lookUp(x, shown)
	}
	if isUnknown(err) {
		d.limits.known.Delete(key)
	}
	if err != nil {
		return caller, err
	}
	now := credential{name: name, lapsed: d.Lapsed != nil && d.Lapsed(caller)}
	if known && now == before {
		return caller, nil
	}
	d.limits.known.Delete(key)
	d.limits.known.Get(key, func() credential { return now })
	return caller, x.countAs(now)
}

// lookUp authenticates a credential that the door does not know. Until then a good one looks like any other, so
// all wait in one queue, which failures slow down. A flood of bad tokens then delays a new good one, and only once.
func (d *Door[P]) lookUp(x *exchange, shown verify.Credentials) (caller P, name string, err error) {
	l, ctx, key := d.limits, x.request.Context(), digestOf(shown, shown.Proofs...)
	if last, refused := l.refused.Find(key); refused && !last.retries.Allow() {
		return caller, "", last.err
	}
	leave := l.strangers.TryAcquire(x.address(), x.slots())
	if leave == nil {
		return caller, "", tooManyStrangers()
	}
	defer leave()
	release, err := l.lookups.Acquire(ctx, x.address(), 1)
	if err != nil {
		return caller, "", err
	}
	defer release()
	caller, name, err = d.authenticate(ctx, shown)
	if err == nil {
		l.refused.Delete(key)
		return caller, name, nil
	}
	if isUnknown(err) {
		l.refused.Get(key, func() *refusal { return &refusal{err, rate.NewLimiter(RetryLookupRate, 2*RetryLookupRate)} })
	}
	_ = l.failedLookups.Wait(context.WithoutCancel(ctx)) // it cannot fail, and hanging up must not cut it short
	return caller, "", err
}

func isUnknown(err error) bool {
	denial, is := errors.AsType[*kernel.Denial](err)
	return is && denial.Kind == kernel.Unauthenticated
}
