package text

import "testing"

func TestSameServer(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"https://bank.test/v1", "https://bank.test/books", true},
		{"http://bank.test", "https://BANK.test.:443", true},
		{"http://localhost:8080", "http://127.0.0.1:8080/x", true},
		{"http://[::1]:8080", "http://127.0.0.1:8080", true},
		{"postgres://db.test:5432/a", "postgres://db.test:5432/b?search_path=x", true},
		{"http://localhost:8080", "http://localhost:8081", false},
		{"https://bank.test", "https://books.test", false},
		{"sqlite:/a.db", "a sandbox on /work", false},
	} {
		if got := sameServer(c.a, c.b); got != c.want {
			t.Errorf("%s and %s: got %v, want %v", c.a, c.b, got, c.want)
		}
	}
}
