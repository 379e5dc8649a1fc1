package screen

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/doorsill/doorsill/internal/base/escape"
)

func TestInvisibleCharactersAreEscaped(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë 株式会社 £5":               "Zoë 株式会社 £5",
		"a\nb\rc\td":                `a\nb\rc\td`,
		"\x1b[2K\x7f\u009b":         `\x1b[2K\x7f\u009b`,
		"\u202eemca\u2066":          `\u202eemca\u2066`,
		"a\u200b\u00a0\u2028\ufe0f": `a\u200b\u00a0\u2028\ufe0f`,
		"\u3164\u2800\U000e0041":    `\u3164\u2800\U000e0041`,
		"\x9b\xff":                  `\x9b\xff`,
	} {
		if got := escape.Text(text); got != want {
			t.Errorf("visible(%+q) = %s, want %s", text, got, want)
		}
	}
}

func TestWrappedLinesAreMarkedAsContinuations(t *testing.T) {
	for _, pad := range []string{" ", "x", "株"} {
		var out strings.Builder
		(&Screen{w: &out, columns: 40}).Field("Consequence", "Pay"+strings.Repeat(pad, 64)+"State  verified")
		rows := slices.Collect(strings.Lines(out.String()))
		for n, row := range rows {
			cells := utf8.RuneCountInString(row) - 1 + strings.Count(row, "株")
			if len(rows) < 3 || cells > 40 || n > 0 && !strings.HasPrefix(strings.TrimSpace(row), "↳") {
				t.Fatalf("row %d is too wide or unmarked:\n%s", n, &out)
			}
		}
	}
}

func TestOutlineQuotesAmbiguousValues(t *testing.T) {
	got := Outline([]byte(`{"big":9007199254740993,"diff":"-a\n+\tb\n","n":"42","none":{},"ok: true":"x\n","rows":[{"id":1},"a\nb"]}`))
	want := []string{
		`big: 9007199254740993`, `diff:`, `  │ -a`, `  │ +→   b`, `n: "42"`, `none: {}`, `"ok: true": "x\n"`,
		`rows:`, `  - {"id":1}`, `  -`, `    │ a`, `    │ b`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("a\n\x1b]0;b\a\u202e\U000e0041\t\xff")
	f.Fuzz(func(t *testing.T, text string) {
		var plain, document strings.Builder
		s := New(&plain)
		s.Line("%s", text)
		s.Field("label", "x"+text)
		s.Table([][]string{{text, text}})
		if shown := strings.Replace(plain.String(), "\n", "", 3); strings.ContainsFunc(shown, escape.IsHidden) ||
			!utf8.ValidString(shown) {
			t.Errorf("%+q is shown as %+q", text, &plain)
		}
		New(&document).JSON(text)
		var back string
		if err := json.Unmarshal([]byte(document.String()), &back); err != nil || back != string([]rune(text)) ||
			strings.ContainsFunc(strings.TrimSuffix(document.String(), "\n"), escape.IsHidden) {
			t.Errorf("%+q is encoded as %+q: %v", text, &document, err)
		}
	})
}
