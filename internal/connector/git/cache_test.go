//go:build unix

package git_test

import (
	"bytes"
	"context"
	"crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// await returns once so many files match a pattern.
func await(t *testing.T, count int, pattern string) {
	t.Helper()
	connectortest.Await(t, st.Patience, fmt.Sprint(count, " of ", pattern), func() bool { return len(st.Must(filepath.Glob(pattern))(t)) == count })
}

func TestKilledServerLeavesNoKeyAndItsCacheIsRemoved(t *testing.T) {
	main := object{"branch": "main"}
	if settings := os.Getenv("SETTINGS"); settings != "" {
		call(t, open(t, "%s", settings), "head", main)
		return
	}
	r, temporary, reached := newRepository(t, nil), t.TempDir(), make(chan bool, 1)
	target := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		reached <- true
		<-request.Context().Done()
	}))
	defer target.Close()
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: target.Certificate().Raw})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: st.Must(x509.MarshalPKCS8PrivateKey(target.TLS.Certificates[0].PrivateKey))(t)})
	t.Setenv("TMPDIR", temporary)
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	server.Env = append(os.Environ(), fmt.Sprintf("SETTINGS={url: %q, tls: {ca: %q, cert: %[2]q, key: %q}}", target.URL, cert, key))
	st.Check(t, server.Start())
	st.Receive(t, reached)
	copies, keys := filepath.Join(temporary, "doorsill-git-*"), filepath.Join(temporary, "*/job-*/*/tls.key")
	theirs := st.Must(filepath.Glob(copies))(t)[0]
	st.Check(t, os.CopyFS(filepath.Join(temporary, "doorsill-git-of-a-person"), os.DirFS(r.dir)))

	body(t, r.open(), "head", main)
	await(t, 3, copies)
	await(t, 1, keys)
	_, _ = server.Process.Kill(), server.Wait()
	await(t, 0, keys)
	body(t, r.open(), "head", main)
	await(t, 0, theirs)
	await(t, 3, copies)
}

func TestFetchThatIsCutOffLeavesNoPack(t *testing.T) {
	files := map[string]string{}
	for i := range 1000 { // git keeps no pack of fewer than 100
		files[fmt.Sprint("f", i)] = fmt.Sprintf("%x", sha512.Sum512(fmt.Append(nil, i)))
	}
	backend := newRepository(t, files).backend()
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		whole := httptest.NewRecorder()
		backend.ServeHTTP(whole, request)
		maps.Copy(w.Header(), whole.Header())
		reply := whole.Body.Bytes()
		if !bytes.Contains(reply, []byte("PACK")) {
			_, _ = w.Write(reply)
			return
		}
		_, _ = w.Write(reply[:len(reply)-100])
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	}))
	defer target.Close()
	t.Setenv("TMPDIR", t.TempDir())
	c, packs := open(t, `{url: %q}`, target.URL), filepath.Join(os.TempDir(), "*/objects/pack/*")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	outcome := st.Later(func() connector.Outcome { return c.Do(ctx, object{"head": object{"branch": "main"}}) })
	await(t, 1, packs)
	cancel()
	st.Want(t, "not_sent: cancelled []", summarize(st.Receive(t, outcome)), st.Must(filepath.Glob(packs))(t))
}
