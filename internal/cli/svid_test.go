package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/doorsill/doorsill/client"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/internal/testkit/spiffetest"
)

func TestRotatedSVIDIsUsedOnNextRequest(t *testing.T) {
	door := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].URIs[0].Path)
	}))
	door.TLS, door.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, true
	door.StartTLS()
	defer door.Close()
	ca, folder, files := spiffetest.New(t), t.TempDir(), svidFiles{}
	files.certificate, files.key = ca.X509(folder, "spiffe://example.org/first", time.Hour)
	d := client.Door{URL: door.URL, HTTP: &http.Client{Transport: door.Client().Transport}}
	Check(t, files.configureClient(&d))
	shown := func() string {
		response, err := d.HTTP.Get(door.URL)
		Check(t, err)
		defer response.Body.Close()
		return string(Must(io.ReadAll(response.Body))(t))
	}
	Want(t, "/first", shown())
	certificate, key := ca.X509(t.TempDir(), "spiffe://example.org/second", time.Hour)
	Check(t, os.Rename(certificate, files.certificate))
	Want(t, "/first", shown()) // the new key has not been written yet
	Check(t, os.Rename(key, files.key))
	Want(t, "/second", shown())

	files = svidFiles{jwt: filepath.Join(folder, "jwt")}
	Check(t, os.WriteFile(files.jwt, nil, 0o600))
	Want(t, files.jwt+" holds no SVID", files.configureClient(&d))
	Check(t, os.WriteFile(files.jwt, []byte("a.b.c\n"), 0o600))
	Want(t, "a.b.c", Must(d.SVID.SVID())(t))
}
