package local

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
)

// claim makes this process the folder's only background server. It waits for one that is stopping, but not for one that hangs.
func (f Folder) claim(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, server.StopWithin+greetWithin)
	defer cancel()
	switch unlock, err = server.Lock(ctx, f.path("background.lock")); {
	case errors.Is(err, server.ErrInUse):
		return nil, fmt.Errorf("an earlier one still holds %s and does not answer; end the process \"doorsill %s\"", f, BackgroundCommand)
	case err == nil && f.served(context.WithoutCancel(ctx)):
		unlock()
		return nil, fmt.Errorf("doorsill serve is using the data folder %s; stop it, or give wrap another with --data", f)
	}
	return unlock, err
}

// served reports whether another server answers for the folder. One on PostgreSQL holds no lock on it.
func (f Folder) served(ctx context.Context) bool {
	at, err := server.Find(string(f))
	if err != nil {
		return false
	}
	_, err = client.Operator{URL: at.URLs.Operator, HTTP: &http.Client{Timeout: greetWithin}}.Halts(ctx) // with no token, a door refuses this
	return errors.As(err, new(*api.Problem)) || errors.As(err, new(*tls.CertificateVerificationError))
}
