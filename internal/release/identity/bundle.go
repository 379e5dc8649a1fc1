package identity

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spiffe/go-spiffe/v2/bundle/jwtbundle"
	"github.com/spiffe/go-spiffe/v2/bundle/spiffebundle"
	"github.com/spiffe/go-spiffe/v2/bundle/x509bundle"
	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// readTrustBundles reads identity.spiffe, and returns the bundle files of each trust domain.
func readTrustBundles(n *yamlfile.Node, lenient, offline bool) map[string][]string {
	bundles := map[string][]string{}
	for _, entry := range n.Fields() {
		domain, err := spiffeid.TrustDomainFromString(entry.Key)
		if err != nil || domain.Name() != entry.Key {
			entry.Errorf("is not a trust domain; write one such as example.org, in lower case")
			continue
		}
		paths := readNames(entry, acceptAny)
		for i, path := range paths {
			if !filepath.IsAbs(path) {
				paths[i] = filepath.Join(filepath.Dir(n.File), path)
			}
		}
		bundles[entry.Key] = paths
		if offline {
			continue
		}
		report := entry.Errorf
		if lenient {
			report = entry.Warnf
		}
		contents, err := ReadBundleFiles(paths)
		if err == nil {
			_, err = ParseBundle(domain, paths, contents)
		}
		if err != nil {
			report("%v; the path is relative to this file", err)
		}
	}
	return bundles
}

// ReadBundleFiles returns the contents of each file of a trust bundle.
func ReadBundleFiles(paths []string) ([][]byte, error) {
	var contents [][]byte
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		contents = append(contents, content)
	}
	return contents, nil
}

// ParseBundle merges the contents of a trust domain's files into one bundle.
func ParseBundle(domain spiffeid.TrustDomain, paths []string, contents [][]byte) (*spiffebundle.Bundle, error) {
	all := spiffebundle.New(domain)
	for n, content := range contents {
		one, err := parseBundleFile(domain, content)
		if err != nil || one.Empty() {
			return nil, fmt.Errorf("%s holds no PEM certificates, SPIFFE bundle or JWK set", paths[n])
		}
		all.SetX509Authorities(append(all.X509Authorities(), one.X509Authorities()...))
		for id, key := range one.JWTAuthorities() {
			_ = all.AddJWTAuthority(id, key) // it fails only for an id that parsing has already rejected
		}
	}
	return all, nil
}

// parseBundleFile accepts the three formats that SPIRE and its helpers write.
func parseBundleFile(name spiffeid.TrustDomain, content []byte) (*spiffebundle.Bundle, error) {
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
