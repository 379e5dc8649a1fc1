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

// lockBackground makes this process the folder's only background server. It waits for one that is stopping, but not for one that hangs.
func (f Folder) lockBackground(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, server.StopTimeout+handshakeTimeout)
	defer cancel()
	unlock, err = server.Lock(ctx, f.path("background.lock"))
	switch {
	case errors.Is(err, server.ErrInUse):
		return nil, fmt.Errorf("an earlier one still holds %s and does not answer; end the process \"doorsill %s\"", f, BackgroundCommand)
	case err == nil && f.hasOtherServer(context.WithoutCancel(ctx)):
		unlock()
		return nil, fmt.Errorf("doorsill serve is using the data folder %s; stop it, or give wrap another with --data", f)
	}
	return unlock, err
}

// hasOtherServer reports whether another server answers for the folder. One on PostgreSQL holds no lock on it.
func (f Folder) hasOtherServer(ctx context.Context) bool {
	at, err := server.ReadAddress(string(f))
	if err != nil {
		return false
	}
	_, err = client.Operator{URL: at.URLs.Operator, HTTP: &http.Client{Timeout: handshakeTimeout}}.Halts(ctx) // with no token, a door refuses this
	return errors.As(err, new(*api.Problem)) || errors.As(err, new(*tls.CertificateVerificationError))
}
