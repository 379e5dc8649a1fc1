package wrap_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/server"
)

func TestABackgroundServerDoesNotWaitForEverOnAnother(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.open("mail", "project")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	l.has(l.data().Host(ctx, server.Config{}).Error(), "does not answer")
}

func TestTheBackgroundServerGivesWayToAnotherOnItsFolder(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a, data := l.open("mail", "project"), string(l.data())
	a.call("post", "a", "Waiting for a person")
	must(0, os.Remove(data+"/server.json")) // as doorsill serve leaves it
	l.until("it stopped", func() bool { _, err := os.Stat(data + "/background.json"); return errors.Is(err, os.ErrNotExist) })
	l.has(l.approve("1m"), "reported")
}
