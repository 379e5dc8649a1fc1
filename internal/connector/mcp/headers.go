package mcp

import (
	"encoding/base64"
	nethttp "net/http"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var bareHeader = regexp.MustCompile(`^([!-~]([ -~]*[!-~])?)?$`)

// addParamHeaders copies into headers the arguments that the schema marks with x-mcp-header.
func addParamHeaders(header nethttp.Header, schema any, arguments canon.Object) {
	for key, property := range asObject(asObject(schema)["properties"]) {
		name, _ := asObject(property)["x-mcp-header"].(string)
		switch value := arguments[key].(type) {
		case canon.Object:
			addParamHeaders(header, property, value)
		case string, bool, canon.Number:
			text := canon.Text(value)
			if !bareHeader.MatchString(text) || strings.HasPrefix(text, "=?base64?") {
				text = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
			}
			if name != "" {
				header.Set("Mcp-Param-"+name, text)
			}
		}
	}
}
