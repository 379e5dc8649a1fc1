package server_test

import (
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestHaltAndRevocationWorkWhileAllReadersAreBusy(t *testing.T) {
	t.Parallel()
	const readers = 4
	pgtest.Each(t, func(t *testing.T, url string) {
		s := Start(t, server.Config{Database: url})
		grant := s.Grant(api.Terms{})
		var views sync.WaitGroup
		defer views.Wait()
		entered, released := make(chan struct{}, readers), make(chan struct{})
		defer close(released)
		for range readers {
			views.Go(func() {
				_ = s.Store().Read(t.Context(), func(*store.ReadTx) error {
					entered <- struct{}{}
					<-released
					return nil
				})
			})
			Receive(t, entered)
		}
		Want(t, "1", len(Must(s.Admin.Halt(t.Context(), api.HaltRequest{}))(t).Halts))
		Want(t, "false", Must(s.Admin.RevokeGrant(t.Context(), grant.ID))(t).RevokedAt.IsZero())
	})
}
