package evidence

import (
	"encoding/json"
	"testing"
	"time"
)

// These vectors must never change, because stored records have to stay readable. The digest was computed independently,
// with Python's hashlib.
const (
	content = `{"note":"£5 <paid>"}`
	digest  = "sha256:6025fdab94cbb8074db12a1fd88ba397d35f04a6ee522a7869c6aaf49d013dec"
	stored  = `{"data":{"attempt":9007199254740993,"content":"` + digest + `","late":false,"reasons":["a\"\n","é"]},` +
		`"datacontenttype":"application/json","id":"evt_1","source":"urn:doorsill:site_1","specversion":"1.0",` +
		`"subject":"int_1","time":"2026-03-01T11:00:00.00025Z","type":"doorsill.attempt.reported.v1"}`
)

func TestContentDigestVector(t *testing.T) {
	salt := [SaltSize]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	if got := ContentDigest(salt, []byte(content)); got != digest {
		t.Errorf("got %s, want %s", got, digest)
	}
}

func TestEventVector(t *testing.T) {
	e := Event{
		ID: "evt_1", Source: "urn:doorsill:site_1", Type: AttemptReported, Subject: "int_1",
		Time: time.Date(2026, 3, 1, 12, 0, 0, 250_000, time.FixedZone("", 3600)),
		Data: map[string]any{"late": false, "reasons": []any{"a\"\n", "é"}, "content": digest, "attempt": json.Number("9007199254740993.0")},
	}
	if got := string(e.Bytes()); got != stored {
		t.Errorf("got  %s\nwant %s", got, stored)
	}
	parsed, err := ParseEvent([]byte(stored))
	if err != nil || parsed.Type != AttemptReported || string(parsed.Bytes()) != stored {
		t.Errorf("read back as %+v, %v", parsed, err)
	}
}

func TestParseEventRefusesOtherFormats(t *testing.T) {
	for _, text := range []string{`{"type":"doorsill.gate.passed.v2"}`, `{"type":"gate.passed.v1"}`, `{}`, `[`} {
		if e, err := ParseEvent([]byte(text)); err == nil {
			t.Errorf("%s was read as %+v", text, e)
		}
	}
}
