package notify_test

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestLostHistoryNotifiesEveryDestination(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		pager, chat := newReceiver(t), newReceiver(t)
		s := start(t, database, "pager: {actions: [note], "+pager.webhook(t)+"}", "chat: {states: [awaiting_approval], "+chat.slack(t)+"}")
		s.Restore()
		failed, again := pager.next(t).respond(500, ""), pager.accept(t)
		Want(t, "database.history_lost true true", again.Type, again.ID == failed.ID, again.Data.Link == s.ConsoleURL()+"/connectors")
		Want(t, "true", strings.Contains(string(chat.accept(t).body), "may have lost history"))
	})
}
