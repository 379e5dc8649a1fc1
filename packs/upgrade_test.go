package packs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// A pushed release is stored with its pack's actions written out, and so keeps those of the version that stored it.
func TestAStoredReleaseKnowsThatItsPackWasFixed(t *testing.T) {
	t.Parallel()
	eachReleased(t, func(t *testing.T, id string, was, is *release.Release) {
		name, _, _ := strings.Cut(id, "@")
		used := parse(t, fmt.Appendf(nil, "version: 1\nuse: %s\nconnectors: {%s: {http: {url: 'https://example.com'}}}", id, name))
		Want(t, "[]", used.OutdatedPacks())

		files, oldFiles := Must(canon.Parse(used.Source))(t).([]any), Must(canon.Parse(was.Source))(t).([]any)
		oldActions := oldFiles[0].(canon.Object)["document"].(canon.Object)["actions"]
		files[1].(canon.Object)["document"] = canon.Object{"actions": oldActions}
		stored := Must(release.Restore(canon.Bytes(files), lenient()))(t)
		defer stored.Close()
		for action := range was.Actions {
			Want(t, was.Actions[action].Digest, stored.Actions[action].Digest)
		}
		want := "[]"
		if was.Digest != is.Digest {
			want = "[" + id + "]"
		}
		Want(t, want, stored.OutdatedPacks())
	})
}

func TestACopyFromBeforeAFixIsToldWhatToDo(t *testing.T) {
	t.Parallel()
	eachReleased(t, func(t *testing.T, id string, was, is *release.Release) {
		advice := "doorsill packs copy " + id
		Want(t, fmt.Sprint(was.Digest != is.Digest, false), strings.Contains(was.Warnings.Error(), advice), strings.Contains(is.Warnings.Error(), advice))
	})
}

// An undo is checked by the contract that its intent was made under.
func TestAnIntentFromBeforeAFixIsNotUndone(t *testing.T) {
	t.Parallel()
	eachReleased(t, func(t *testing.T, _ string, was, is *release.Release) {
		for name, old := range was.Actions {
			if old.Compensation == nil {
				continue
			}
			_, err := kernel.PrepareCompensation(is, &kernel.Grant{}, &kernel.Intent{State: api.Verified}, old.Contract, kernel.Origin{}, time.Time{})
			Want(t, fmt.Sprint(name, " ", old.Digest != is.Actions[name].Digest), name, strings.Contains(fmt.Sprint(err), "lacks a safety fix"))
		}
	})
}
