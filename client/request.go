package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
)

// maxReply is far above a full page of the largest intents that people have.
const maxReply = 256 << 20

type request struct {
	method, path string
	query        url.Values
	key          string
	also         []int // the statuses, other than 200 and 202, that carry the reply
	body         any
}

func call[T any](ctx context.Context, d Door, r request) (reply T, err error) {
	response, err := d.send(ctx, r)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	// A proxy's error may be JSON too, and would be read as an empty reply.
	expected := slices.Contains(append(r.also, http.StatusOK, http.StatusAccepted), response.StatusCode)
	switch kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";"); {
	case err != nil, expected && response.StatusCode == http.StatusNoContent:
		return reply, err
	case expected && kind == "application/json":
		return reply, json.Unmarshal(body, &reply)
	}
	return reply, d.failure(response, body)
}

func (d Door) failure(response *http.Response, body []byte) error {
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/problem+json") {
		problem := new(api.Problem)
		return cmp.Or(json.Unmarshal(body, problem), error(problem))
	}
	if refusal := new(api.OAuthError); json.Unmarshal(body, refusal) == nil && refusal.Code != "" && refusal.Description != "" {
		return refusal
	}
	return fmt.Errorf("%s does not answer as a Doorsill door: %s %.100q", d.URL, response.Status, body)
}

func (d Door) send(ctx context.Context, r request) (*http.Response, error) {
	var body bytes.Buffer
	kind := "application/json"
	if form, is := r.body.(url.Values); is {
		kind = "application/x-www-form-urlencoded"
		body.WriteString(form.Encode())
	} else if raw, is := r.body.([]byte); is {
		body.Write(raw)
	} else if r.body != nil {
		if err := json.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.method, strings.TrimSuffix(d.URL, "/")+r.path, &body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.query.Encode()
	if err := d.identify(request); err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", kind)
	if r.key != "" {
		request.Header.Set("Idempotency-Key", r.key)
	}
	// No door redirects, and following one could turn a POST into a GET that succeeds.
	direct := *cmp.Or(d.HTTP, http.DefaultClient)
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return direct.Do(request)
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, query: query}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func put(path string, body any) request {
	return request{method: http.MethodPut, path: path, body: body}
}

func remove(path string) request { return request{method: http.MethodDelete, path: path} }

// with adds to a query those of the parameters that are not zero.
func with[T string | int | int64](query url.Values, parameters map[string]T) url.Values {
	var zero T
	for name, value := range parameters {
		if value != zero {
			query.Set(name, fmt.Sprint(value))
		}
	}
	return query
}

func intentPath(id, verb string) string {
	return strings.TrimSuffix("/v0/intents/"+url.PathEscape(id)+"/"+verb, "/")
}
