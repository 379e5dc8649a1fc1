package datakey_test

import (
	"bytes"
	"testing"

	"github.com/doorsill/doorsill/internal/base/datakey"
)

func TestDigestDependsOnTheKeyAndIsAppliedOnce(t *testing.T) {
	key, other := datakey.New(), datakey.New()
	keyed := key.Digest("sha256:00")
	if keyed == "sha256:00" || keyed == other.Digest("sha256:00") || keyed == key.Digest("sha256:01") {
		t.Errorf("%s does not depend on both the key and the digest", keyed)
	}
	if again := key.Digest(keyed); again != keyed {
		t.Errorf("%s was keyed a second time, to %s", keyed, again)
	}
}

func TestOnlyTheSameKeyDecrypts(t *testing.T) {
	key, secret := datakey.New(), []byte("hunter2-hunter2")
	encrypted := key.Encrypt(secret)
	if bytes.Contains(encrypted, secret) {
		t.Fatal("the secret is in plain text")
	}
	if got, err := key.Decrypt(encrypted); err != nil || !bytes.Equal(got, secret) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := datakey.New().Decrypt(encrypted); err == nil {
		t.Error("another key decrypts it")
	}
}
