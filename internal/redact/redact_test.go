package redact_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/redact"
)

func TestEachSpellingIsRemoved(t *testing.T) {
	r := redact.New(`a/b "c"&d`, "token", "token-long", "")
	for _, text := range []string{`a/b "c"&d`, `a%2Fb+%22c%22%26d`, `a%2Fb%20%22c%22&d`, `a/b \"c\"&d`, `a\/b \"c\"&d`, `a/b &#34;c&#34;&amp;d`, "token-long"} {
		if got := r.Text("<" + text + ">"); got != "<[redacted]>" {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestValuesAreRemovedFromKeysAndNumbersOfACopy(t *testing.T) {
	const given = `{"list":[123456,91234567,"x secret"],"secret":true}`
	value, _ := canon.Parse([]byte(given))
	got := string(canon.Bytes(redact.New("secret", "123456").Value(value)))
	if got != `{"[redacted]":true,"list":["[redacted]",91234567,"x [redacted]"]}` || string(canon.Bytes(value)) != given {
		t.Errorf("%s became %s", canon.Bytes(value), got)
	}
}
