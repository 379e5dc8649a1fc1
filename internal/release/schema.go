package release

import _ "embed"

// Schema is the JSON Schema of doorsill.yaml, for editors. It describes only the structure of the file. [Load] also
// checks expressions and references.
//
//go:embed doorsill.schema.json
var Schema []byte
