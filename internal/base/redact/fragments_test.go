package redact_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/redact"
)

const (
	apiKey  = "sk-test-Qm7Zp2Xc9Lw4Rt8Vb3Ny"
	longKey = "sk_test_51Hq8Lm2eWvKYxo4CaB3dE6fG9hJ2kL5mN8pQ1rS4tU7vW0xY3zA6bC9dE2fG5hJ8kL1mN4pQ7rS0tU3vW6xY9zA2bC5dE8fG"
	pemKey  = "-----BEGIN PRIVATE KEY-----\nb3Jx9Tq2Wm5Zk8Lp1Vc4Ny7Hd0Fs\nG6uE3aR9iO2wQ5eT8yU1oP4sD7fK\nXy9kQ2==\n-----END PRIVATE KEY-----"
	dbURL   = "postgres://application:Zr8Kq2Lm9Xw4Tb7Vn3@db.internal.example.com/orders_production?sslmode=verify-full"
	hookURL = "https://hooks.example.com/services/Jd83Kq0Pz7Lw2Mx9Rb4Tn6Yc"
	account = "{\n  \"type\": \"service_account\",\n  \"token_uri\": \"https://oauth2.example.com/token\",\n  \"private_key_id\": \"9f8e7d6c5b4a39281706f5e4\"\n}"
)

var secrets = []string{apiKey, "Bearer " + longKey, pemKey, dbURL, hookURL, account, "correct-horse-battery", "production-eu-west", `p4$$w"rd<7>&odd!chars`}

func shown(text string) string { return redact.New(redact.New(secrets...).FindIn(text)...).Text(text) }

func TestTruncatedOrAlteredSecretIsRedacted(t *testing.T) {
	pemLines := strings.Split(pemKey, "\n")
	for text, want := range map[string]string{
		"+KEY=sk_test-Qm7Zp2Xc9Lw4Rt8Vb3Ny\n":                     "+KEY=[redacted]\n",
		"+KEY=sk-test-Qm7Zp 2Xc9Lw4Rt8Vb3Ny\n":                    "+KEY=[redacted] [redacted]\n",
		`{"match": "Qm7Zp2Xc9Lw4Rt8Vb3Ny"}`:                       `{"match": "[redacted]"}`,
		"bad key " + longKey[:40] + " (cut)":                      "bad key [redacted] (cut)",
		strings.Join(pemLines[:2], "\n"):                          "-----BEGIN PRIVATE KEY-----\n[redacted]",
		strings.Join(pemLines[2:], "\n"):                          "[redacted]\n[redacted]\n-----END PRIVATE KEY-----",
		strings.ReplaceAll(pemKey, "\n", "\r\n"):                  "-----BEGIN PRIVATE KEY-----\r\n[redacted]\r\n[redacted]\r\n[redacted]\r\n-----END PRIVATE KEY-----",
		"postgres://application:Zr8Kq2Lm9Xw4Tb7Vn3@db.internal":   "postgres://application:[redacted]@db.internal",
		"POST /services/Jd83Kq0Pz7Lw2Mx9Rb4Tn6Yc":                 "POST /services/[redacted]",
		`"private_key_id": "9f8e7d6c5b4a39281706f5e4"`:            `"private_key_id": "[redacted]"`,
		"it is correct-horse_battery":                             "it is [redacted]",
		`P=p4$$w"rd<7>&odd!cha`:                                   "P=[redacted]",
		base64.RawStdEncoding.EncodeToString([]byte(apiKey[:24])): "[redacted]",
	} {
		if got := shown(text); got != want {
			t.Errorf("%q is shown as %q, want %q", text, got, want)
		}
	}
}

func TestSecretWithOneByteChangedIsRedacted(t *testing.T) {
	for at := range len(apiKey) {
		for _, changed := range []string{apiKey[:at] + "_" + apiKey[at+1:], apiKey[:at] + "_" + apiKey[at:], apiKey[:at] + apiKey[at+1:]} {
			if left := strings.ReplaceAll(shown(changed), redact.Mark, ""); len(left) > 1 {
				t.Errorf("%s is shown as %s", changed, shown(changed))
			}
		}
	}
}

func TestBoilerplateSharedWithSecretIsNotRedacted(t *testing.T) {
	const text = `-----BEGIN PRIVATE KEY----- -----END PRIVATE KEY----- Authorization: Bearer sk-test-example sk_test_example
postgres://application@db.internal.example.com/orders_production?sslmode=verify-full https://hooks.example.com/services/
"type": "service_account", "token_uri": "https://oauth2.example.com/token", "private_key_id"
acct_1Hq8Lm2eWvKYxo4C ch_3Mml9r2eWvKYxo4C0snN0B15 correct-horse production`
	if got := shown(text + "\n" + apiKey); got != text+"\n"+redact.Mark {
		t.Errorf("it is shown as %s", got)
	}
}

func TestRedactionDoesNotConfirmGuessOfNextByte(t *testing.T) {
	for known := 1; known < len(longKey)-1; known++ {
		right, wrong := shown(longKey[:known+1]), shown(longKey[:known]+"-")
		hidden := func(text string) bool { return text == redact.Mark }
		if hidden(wrong) != hidden(right) && known != 23 { // that byte ends the third block, from which on the key is recognised
			t.Errorf("after %d bytes a right guess is shown as %s, and a wrong one as %s", known, right, wrong)
		}
	}
}

func TestFragmentsOfOneSecretAreBounded(t *testing.T) {
	var text strings.Builder
	for n := range 5000 {
		fmt.Fprintln(&text, apiKey[:20]+fmt.Sprint(n))
	}
	if found := redact.New(apiKey).FindIn(text.String()); len(found) > 100 || strings.Contains(shown(text.String()), "Qm7Z") {
		t.Errorf("%d fragments leave %.40s", len(found), shown(text.String()))
	}
}

func BenchmarkFindIn8MB(b *testing.B) {
	const line = "2030-01-01T00:00:00Z INFO request 7f3a9c served /orders/12345 in 12ms to client sk-7\n"
	text, r := strings.Repeat(line, 8<<20/len(line)), redact.New(secrets...)
	for name, answer := range map[string]string{"none": text, "cut": text + apiKey[3:], "whole": text + apiKey} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.FindIn(answer)
			}
		})
	}
}
