package identity

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spiffe/go-spiffe/v2/bundle/jwtbundle"
	"github.com/spiffe/go-spiffe/v2/bundle/spiffebundle"
	"github.com/spiffe/go-spiffe/v2/bundle/x509bundle"
	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// trustDomain is the files of one trust domain, and what they held when they were last read.
type trustDomain struct {
	paths []string

	mu       sync.Mutex
	contents [][]byte
	parsed   *spiffebundle.Bundle
}

func readDomains(n *yamlfile.Node, lenient, inert bool) map[string]*trustDomain {
	domains := map[string]*trustDomain{}
	for _, entry := range n.Fields() {
		name, err := spiffeid.TrustDomainFromString(entry.Key)
		if err != nil || name.Name() != entry.Key {
			entry.Errorf("is not a trust domain; write one such as example.org, in lower case")
			continue
		}
		d := &trustDomain{}
		for _, path := range readNames(entry, acceptAny) {
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(n.File), path)
			}
			d.paths = append(d.paths, path)
		}
		domains[entry.Key] = d
		if inert {
			continue
		}
		report := entry.Errorf
		if lenient {
			report = entry.Warnf
		}
		if _, err := d.loadBundle(name); err != nil {
			report("%v; the path is relative to this file", err)
		}
	}
	return domains
}

// loadBundle reads the files each time, and parses them if they have changed. They are
// small, and a file's time and size can stay the same across a rotation.
func (d *trustDomain) loadBundle(name spiffeid.TrustDomain) (_ *spiffebundle.Bundle, err error) {
	contents := make([][]byte, len(d.paths))
	for n, path := range d.paths {
		if contents[n], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.parsed == nil || !slices.EqualFunc(contents, d.contents, bytes.Equal) {
		all := spiffebundle.New(name)
		for n, content := range contents {
			one, err := parseBundle(name, content)
			if err != nil || one.Empty() {
				return nil, fmt.Errorf("%s holds no PEM certificates, SPIFFE bundle or JWK set", d.paths[n])
			}
			all.SetX509Authorities(append(all.X509Authorities(), one.X509Authorities()...))
			for id, key := range one.JWTAuthorities() {
				_ = all.AddJWTAuthority(id, key) // it fails only for an id that parsing has refused
			}
		}
		d.contents, d.parsed = contents, all
	}
	return d.parsed, nil
}

// parseBundle takes the three forms in which SPIRE and its helpers write one.
func parseBundle(name spiffeid.TrustDomain, content []byte) (*spiffebundle.Bundle, error) {
	if certificates, err := x509bundle.Parse(name, content); err == nil && !certificates.Empty() {
		return spiffebundle.FromX509Bundle(certificates), nil
	}
	if both, err := spiffebundle.Parse(name, content); err != nil || !both.Empty() {
		return both, err
	}
	keys, err := jwtbundle.Parse(name, content)
	if err != nil {
		return nil, err
	}
	return spiffebundle.FromJWTBundle(keys), nil
}
