package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/internal/testkit/spiffetest"
)

const (
	courier = "spiffe://example.org/courier"
	payer   = "spiffe://example.org/payer"
)

// spiffeSite is a site with TLS that trusts example.org, where courier is a worker.
type spiffeSite struct {
	site
	ca        *spiffetest.Authority
	bundle    string
	transport *http.Transport
}

func startSPIFFESite(t *testing.T) spiffeSite {
	m := spiffeSite{ca: spiffetest.New(t), bundle: filepath.Join(t.TempDir(), "bundle"), transport: &http.Transport{ForceAttemptHTTP2: true}}
	var config server.Config
	config.TLSCert, config.TLSKey = m.ca.X509(t.TempDir(), "spiffe://example.org/doorsill", time.Hour)
	m.transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	m.transport.TLSClientConfig.RootCAs.AddCert(m.ca.Root)
	http.DefaultClient.Transport = m.transport // servertest's clients use the default client
	t.Cleanup(func() { http.DefaultClient.Transport = nil })
	m.site = site{Start(t, config), newIssuer(t), t}
	m.writeBundle(m.ca.Bundle.Marshal())
	m.reloadWith(Release + identitySection + "  spiffe: {example.org: '" + m.bundle + "'}\n")
	Want(t, "", Must(m.Admin.EnrolWorker(t.Context(), api.Worker{ID: courier, Connectors: []string{"courier"}}))(t).Token)
	return m
}

func (m spiffeSite) writeBundle(bundle []byte, err error) {
	Check(m.t, err)
	Check(m.t, os.WriteFile(m.bundle, bundle, 0o600))
}

func (m spiffeSite) byCertificate(url string, ca *spiffetest.Authority, id string, lasts time.Duration) client.Door {
	transport := m.transport.Clone()
	transport.TLSClientConfig.Certificates = []tls.Certificate{Must(tls.LoadX509KeyPair(ca.X509(m.t.TempDir(), id, lasts)))(m.t)}
	return client.Door{URL: url, HTTP: &http.Client{Transport: transport}}
}

type staticSVID string

func (f staticSVID) SVID() (string, error) { return string(f), nil }

func byJWT(url, svid string) client.Door { return client.Door{URL: url, SVID: staticSVID(svid)} }

func (m spiffeSite) claim(d client.Door) (*api.Lease, error) {
	return client.Worker(d).Claim(m.t.Context(), api.Claim{}, 0)
}

func TestWorkerAuthenticatesWithSVID(t *testing.T) {
	m, other := startSPIFFESite(t), spiffetest.New(t)
	door := m.URLs.Worker
	certified, token := m.byCertificate(door, m.ca, courier, time.Hour), m.ca.JWT(courier, time.Hour, door)
	for n, d := range []client.Door{certified, byJWT(door, token), {URL: door, Token: token}} {
		m.Propose(Do("ship", n), 0)
		Want(t, "true", Must(m.claim(d))(t) != nil)
	}
	for cause, d := range map[string]client.Door{
		"is not enrolled":       m.byCertificate(door, m.ca, payer, time.Hour),
		"unknown authority":     m.byCertificate(door, other, courier, time.Hour),
		"certificate has expir": m.byCertificate(door, m.ca, courier, -time.Second),
		"not listed under":      m.byCertificate(door, m.ca, "spiffe://example.com/courier", time.Hour),
		"missing exp":           byJWT(door, m.ca.JWT(courier, 0, door)),
		"SVID has expired":      byJWT(door, m.ca.JWT(courier, -time.Second, door)),
		"expected audience":     byJWT(door, m.ca.JWT(courier, time.Hour, m.URLs.Agent)),
		"names the agent door":  byJWT(door, m.ca.JWT(courier, time.Hour, door, m.URLs.Agent)),
		"unable to get claims":  byJWT(door, other.JWT(courier, time.Hour, door)),
	} {
		m.wantRejected(cause)(m.claim(d))
	}

	// The file is read again with no reload, even for a connection that is open.
	m.writeBundle(other.Bundle.X509Bundle().Marshal())
	m.wantRejected("unknown authority")(m.claim(certified))
	Must(m.claim(m.byCertificate(door, other, courier, time.Hour)))(t)
	m.writeBundle(m.ca.Bundle.JWTBundle().Marshal())
	Must(m.claim(byJWT(door, token)))(t)
	m.writeBundle([]byte("corrupt"), nil)
	Want(t, "503 503 true", Status(m.claim(certified)), Status(m.claim(byJWT(door, token))), strings.Contains(m.log(), "holds no PEM"))
	m.writeBundle(m.ca.Bundle.Marshal())
	m.reloadWith(Release + strings.Replace(identitySection, `, worker: "WORKER"`, "", 1) + "  spiffe: {example.org: '" + m.bundle + "'}\n")
	m.wantRejected("needs identity.urls.worker")(m.claim(byJWT(door, token)))
	Must(m.Admin.RemoveWorker(t.Context(), courier))(t)
	m.wantRejected("is not enrolled")(m.claim(certified))
}

func TestSPIFFEAgentGrantRequiresSVID(t *testing.T) {
	m, ctx := startSPIFFESite(t), t.Context()
	door, subject := m.URLs.Agent, m.subjectToken(claims{"may_act": claims{"sub": payer}})
	svid := m.ca.JWT(payer, time.Hour, door)
	certified := m.byCertificate(door, m.ca, payer, time.Hour)
	for actor, asker := range map[string]client.Door{"": certified, svid: {URL: door}} {
		made := Must(client.Agent(asker).Exchange(ctx, client.Exchange{Subject: subject, Actor: actor}))(t)
		Want(t, payer, made.Details[0].Agent)
		with := func(d client.Door) client.Agent { d.Token = made.AccessToken; return client.Agent(d) }
		for _, d := range []client.Door{certified, byJWT(door, svid)} {
			Must(with(d).Actions(ctx))(t)
			Must(with(d).Exchange(ctx, client.Exchange{Subject: made.AccessToken}))(t)
		}
		for cause, d := range map[string]client.Door{
			"has no SVID":         {URL: door},
			"the SVID belongs to": m.byCertificate(door, m.ca, payer+"2", time.Hour),
			"expected audience":   byJWT(door, m.ca.JWT(payer, time.Hour, m.URLs.Worker)),
		} {
			m.wantRejected(cause)(with(d).Actions(ctx))
			Want(t, notAccepted, errorOf(with(d).Exchange(ctx, client.Exchange{Subject: made.AccessToken, Terms: api.Terms{Agent: "agent:x"}})))
		}
	}
	Want(t, "401 401", Status(client.Agent(certified).Actions(ctx)), Status(m.agent(svid).Actions(ctx)))
	Want(t, notAccepted, errorOf(client.Agent(m.byCertificate(door, m.ca, courier, time.Hour)).Exchange(ctx,
		client.Exchange{Subject: m.subjectToken()})))
	m.wantLogged("is a worker")
}
