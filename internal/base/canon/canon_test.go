package canon_test

import (
	"bytes"
	"encoding/json"
	"math/big"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// The vectors were produced by an independent implementation in Python. Stored digests depend on them, so they must
// never change.
func TestVectors(t *testing.T) {
	var vectors []struct{ Name, JSON, Canonical, Digest string }
	data, err := os.ReadFile("testdata/vectors.json")
	if err != nil || json.Unmarshal(data, &vectors) != nil || len(vectors) == 0 {
		t.Fatal("no vectors", err)
	}
	for _, v := range vectors {
		value, err := canon.Parse([]byte(v.JSON))
		if got := string(canon.Bytes(value)); err != nil || got != v.Canonical {
			t.Errorf("%s: %s, %v; want %s", v.Name, got, err, v.Canonical)
		}
		if got := canon.Digest("test", value); got != v.Digest || got == canon.Digest("other", value) {
			t.Errorf("%s: %s, want %s and a different digest for another purpose", v.Name, got, v.Digest)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestParseRejectsInvalidOrOversizedJSON(t *testing.T) {
	for _, text := range []string{
		``, `{"a":1,"a":1}`, `{"a":1,"\u0061":2}`, `1 2`, `[1,]`, `[1`, `{"a"`, `NaN`, `01`, `+1`, `.5`, "\"\xff\"", `"\ud800"`,
		`1e10000`, `10e9999`, strings.Repeat("1", canon.MaxDigits+1), nested(canon.MaxDepth + 1), strings.Repeat("[", 1<<20),
	} {
		if value, err := canon.Parse([]byte(text)); err == nil {
			t.Errorf("%.40q was read as %.40v", text, value)
		}
	}
	for _, text := range []string{strings.Repeat("1", canon.MaxDigits), nested(canon.MaxDepth)} {
		if _, err := canon.Parse([]byte(text)); err != nil {
			t.Errorf("at the limit: %v", err)
		}
	}
}

func TestEncodeAndDecodeKeepNumbersExact(t *testing.T) {
	type record struct{ Facts any }
	before, after := record{canon.Object{"id": canon.Number("9007199254740993"), "v": []any{canon.Number("4.0")}}}, record{}
	if err := canon.Decode(canon.Encode(before), &after); err != nil || !reflect.DeepEqual(before, after) {
		t.Errorf("%v came back as %v, %v", before, after, err)
	}
}

func TestEqualNumbersHaveOneCanonicalForm(t *testing.T) {
	spellings := rapid.StringMatching(`-?(0|[1-2][0-2]{0,3})(\.[0-1]{1,4})?([eE][+-]?[04]?[0-3])?`)
	value := func(text canon.Number) *big.Rat { r, _ := new(big.Rat).SetString(string(text)); return r }
	rapid.Check(t, func(t *rapid.T) {
		a, b := canon.Number(spellings.Draw(t, "a")), canon.Number(spellings.Draw(t, "b"))
		x, _ := canon.Reduce(a)
		y, _ := canon.Reduce(b)
		if value(x).Cmp(value(a)) != 0 || (x == y) != (value(a).Cmp(value(b)) == 0) {
			t.Fatalf("%s is %s, and %s is %s", a, x, b, y)
		}
		if written, _ := canon.Reduce(canon.Number(value(a).FloatString(60))); written != x {
			t.Fatalf("%s is %s, but %s when it is written out", a, x, written)
		}
	})
}

func FuzzCanonicalFormIsAFixedPoint(f *testing.F) {
	for _, seed := range []string{`{"b":[1.50,-0,1e41],"a":"\u00e9\n"}`, `0.00e-9999`, `[[{"":null}]]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := canon.Parse(data)
		if err != nil {
			return
		}
		form := canon.Bytes(value)
		again, err := canon.Parse(form)
		if err != nil || !json.Valid(form) || !bytes.Equal(form, canon.Bytes(again)) || !bytes.Equal(form, canon.Bytes(canon.Value(value))) {
			t.Errorf("%q gave %q, then %q, %v", data, form, canon.Bytes(again), err)
		}
	})
}

func TestParseReply(t *testing.T) {
	value := canon.ParseReply([]byte("\ufeff" + `{"a":"x\ud83d","b":"` + "\xff" + `","n":9007199254740993}`))
	if got := canon.Text(value); got != "{\"a\":\"x\ufffd\",\"b\":\"\ufffd\",\"n\":9007199254740993}" {
		t.Error(got)
	}
	for reply, want := range map[string]any{`{"a":1,"a":2}`: `{"a":1,"a":2}`, "": nil, " ": " ", "a\xff": "a\ufffd"} {
		if got := canon.ParseReply([]byte(reply)); got != want {
			t.Errorf("ParseReply(%q) = %#v, want %#v", reply, got, want)
		}
	}
}
