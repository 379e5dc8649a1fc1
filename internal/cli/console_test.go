package cli

import "testing"

func TestConsoleLinkPointsAtIssuingServer(t *testing.T) {
	const rest = "/signin?next=/intents/int_1#code=dsc_1"
	for _, c := range [][3]string{
		{"http://localhost:7413", "http://127.0.0.1:7413", "http://localhost:7413"},
		{"http://localhost:7413", "http://127.0.0.1:9000", "http://127.0.0.1:9000"},
		{"http://localhost:7413", "https://o.example.com:7413", "https://o.example.com:7413"},
		{"https://o.example.com", "http://127.0.0.1:7413", "https://o.example.com"},
	} {
		if got, err := rewriteConsoleLink(c[0]+rest, c[1]); got != c[2]+rest {
			t.Errorf("%s from %s: got %s, %v", c[0], c[1], got, err)
		}
	}
	if got, err := rewriteConsoleLink("file:///notes", "http://127.0.0.1:7413"); err == nil {
		t.Errorf("got %s", got)
	}
}
