package evidence

import (
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

const manifestHeading = "doorsill/v1/manifest\n"

// ManifestText returns the text of the note that a server signs for a release.
func ManifestText(m api.Manifest) string { return manifestHeading + string(canon.Bytes(m)) + "\n" }

// OpenManifest verifies that one of the keys signed a manifest, and returns the manifest. It accepts LF and CRLF line
// endings. Any error is a [*Fault].
func OpenManifest(signed string, keys []Key) (m api.Manifest, err error) {
	signed = strings.TrimSpace(strings.ReplaceAll(signed, "\r\n", "\n")) + "\n"
	if !strings.HasPrefix(signed, manifestHeading) {
		return m, fault(Unreadable, "this is not the manifest of a release")
	}
	text, err := Open(signed, keys)
	if err != nil {
		return m, err
	}
	if err := canon.Decode([]byte(strings.TrimPrefix(text, manifestHeading)), &m); err != nil {
		return m, fault(Unreadable, "this is not the manifest of a release")
	}
	return m, nil
}
