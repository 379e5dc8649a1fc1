package http

import (
	"errors"
	"fmt"
	nethttp "net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// call is a validated request.
type call struct {
	method, target string
	header         nethttp.Header
	query, form    []string // escaped name=value pairs
	body           []byte
}

// mappings has, for each field of a call that maps names to values, the function that adds one entry.
var mappings = map[string]func(c *call, name string, value any) error{
	"query":   (*call).addQuery,
	"headers": (*call).addHeader,
	"form":    (*call).addForm,
}

var mappingFields = canon.Keys(mappings)

// readCall validates a request. To send it, call [call.finish] afterwards.
func readCall(request canon.Object) (*call, error) {
	method, err := methodOf(request)
	if err != nil {
		return nil, err
	}
	c := &call{method: strings.ToUpper(method), header: nethttp.Header{}}
	if c.target, err = readTarget(request[method]); err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	if field, err := checkBody(request); err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	for _, field := range mappingFields {
		if err := c.addAll(request, field); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func methodOf(request canon.Object) (string, error) {
	given := slices.DeleteFunc(slices.Clone(methods), func(method string) bool { return !has(request, method) })
	if len(given) != 1 {
		return "", errors.New("needs exactly one of get, post, put, patch and delete, with a path")
	}
	return given[0], nil
}

// checkBody validates the choice of body. With an error, it returns the name of the field at fault.
func checkBody(request canon.Object) (string, error) {
	if has(request, "json") && has(request, "form") {
		return "form", errors.New("cannot be used together with json; keep one")
	}
	for _, field := range []string{"json", "form"} {
		if has(request, field) && has(request, "get") {
			return field, errors.New("cannot be sent with get; use query, or post")
		}
	}
	return "", nil
}

func has(request canon.Object, field string) bool {
	_, given := request[field]
	return given
}

func (c *call) addAll(request canon.Object, field string) error {
	entries, isMap := request[field].(canon.Object)
	if !isMap && has(request, field) {
		return fmt.Errorf("%s: must be a mapping of names to values", field)
	}
	for _, name := range canon.Keys(entries) {
		if err := mappings[field](c, name, entries[name]); err != nil {
			return fmt.Errorf("%s.%.60s: %w", field, name, err)
		}
	}
	return nil
}

func (c *call) addQuery(name string, value any) error {
	for _, item := range oneOrMore(value) {
		if item == nil {
			continue
		}
		text, err := scalarText(item)
		if err != nil {
			return fmt.Errorf("%w, or a list of them", err)
		}
		c.query = append(c.query, encodePair(name, text))
	}
	return nil
}

func (c *call) addForm(name string, value any) error {
	switch value := value.(type) {
	case nil:
	case []any:
		for i, item := range slices.DeleteFunc(slices.Clone(value), func(item any) bool { return item == nil }) {
			if err := c.addForm(fmt.Sprintf("%s[%d]", name, i), item); err != nil {
				return err
			}
		}
	case canon.Object:
		for _, key := range canon.Keys(value) {
			if key == "" || strings.ContainsAny(key, "[]") {
				return errors.New("a nested key may not be empty or contain a bracket, which would change the form's shape")
			}
			if err := c.addForm(name+"["+key+"]", value[key]); err != nil {
				return err
			}
		}
	default:
		c.form = append(c.form, encodePair(name, canon.Text(value)))
	}
	return nil
}

func encodePair(name, text string) string { return url.QueryEscape(name) + "=" + url.QueryEscape(text) }

// finish adds the query to the target, encodes the body, and sets the default headers.
func (c *call) finish(request canon.Object) {
	if len(c.query) > 0 {
		path, query, _ := strings.Cut(c.target, "?")
		c.target = path + "?" + strings.TrimPrefix(query+"&"+strings.Join(c.query, "&"), "&")
	}
	if has(request, "json") {
		c.body = canon.Bytes(request["json"])
		c.defaultHeader("Content-Type", "application/json")
	} else if has(request, "form") {
		c.body = []byte(strings.Join(c.form, "&"))
		c.defaultHeader("Content-Type", "application/x-www-form-urlencoded")
	}
	c.defaultHeader("User-Agent", "doorsill")
	if c.header["Range"] == nil { // a range of a gzip stream cannot be decompressed
		c.header.Set("Accept-Encoding", "gzip")
	}
}
