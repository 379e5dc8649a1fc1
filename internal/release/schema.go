package release

import _ "embed"

// Schema is the JSON Schema of doorsill.yaml, for editors. It describes the
// file's shape; only [Load] checks its expressions and references.
//
//go:embed doorsill.schema.json
var Schema []byte
