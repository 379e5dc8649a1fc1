package redact_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
)

func TestEachEncodingIsRedacted(t *testing.T) {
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

func TestValueIsFoundInsideBase64(t *testing.T) {
	const secret = "hunter2-hunter2"
	r := redact.New(secret)
	for _, before := range []string{"", "a", "me:"} {
		for _, after := range []string{"", "\nPORT=1"} {
			encoded := base64.StdEncoding.EncodeToString([]byte("xy" + before + secret + after))
			if left := strings.Replace(r.Text(encoded), redact.Mark, "", 1); len(encoded)-len(left) < len(secret) || r.FindIn(encoded) == nil {
				t.Errorf("%s becomes %s", encoded, r.Text(encoded))
			}
		}
	}
}

func TestEachLineOfFoundKeyIsRedacted(t *testing.T) {
	const line = "MC4CAQAwBQYDK2VwBCIEIAexample"
	key := "-----BEGIN KEY-----\n" + line + "\n-----END KEY-----"
	found := redact.New(key, "another").FindIn(canon.Object{"file": []any{"a\n" + key}})
	if diff := redact.New(found...).Text("------BEGIN KEY-----\n-" + line + "\n another"); diff != "------BEGIN KEY-----\n-[redacted]\n another" {
		t.Errorf("with %q the diff is %q", found, diff)
	}
}
