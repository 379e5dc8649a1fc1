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

// maxReply limits the size of a reply. It is far above a full page of the largest intents seen in practice.
const maxReply = 256 << 20

type request struct {
	method, path   string
	query          url.Values
	idempotencyKey string
	replyStatuses  []int // statuses other than 200 and 202 whose body is a normal reply
	body           any
}

// door is any of the views of a [Door].
type door interface{ Agent | Operator | Worker }

func call[T any, D door](ctx context.Context, d D, r request) (reply T, err error) {
	response, err := Door(d).send(ctx, r)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	// Check the status as well as the type. A proxy's error may be JSON too, and would decode as an empty reply.
	expected := slices.Contains(append(r.replyStatuses, http.StatusOK, http.StatusAccepted), response.StatusCode)
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	switch {
	case err != nil, expected && response.StatusCode == http.StatusNoContent:
		return reply, err
	case expected && mediaType == "application/json":
		return reply, json.Unmarshal(body, &reply)
	}
	return reply, Door(d).decodeError(response, body)
}

func (d Door) decodeError(response *http.Response, body []byte) error {
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/problem+json") {
		problem := new(api.Problem)
		if err := json.Unmarshal(body, problem); err != nil {
			return err
		}
		return problem
	}
	refusal := new(api.OAuthError)
	if err := json.Unmarshal(body, refusal); err == nil && refusal.Code != "" && refusal.Description != "" {
		return refusal
	}
	return fmt.Errorf("%s does not answer as a Doorsill door: %s %.100q", d.URL, response.Status, body)
}

func (d Door) send(ctx context.Context, r request) (*http.Response, error) {
	var body bytes.Buffer
	contentType := "application/json"
	switch value := r.body.(type) {
	case nil:
	case url.Values:
		contentType = "application/x-www-form-urlencoded"
		body.WriteString(value.Encode())
	case []byte:
		body.Write(value)
	default:
		if err := json.NewEncoder(&body).Encode(value); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.method, strings.TrimSuffix(d.URL, "/")+r.path, &body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.query.Encode()
	if err := d.setCredentials(request); err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	if r.idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	// No door redirects, and following one could turn a POST into a GET that succeeds.
	direct := *cmp.Or(d.HTTP, http.DefaultClient)
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return direct.Do(request)
}

func get[T any, D door](ctx context.Context, d D, path string, query url.Values) (T, error) {
	return call[T](ctx, d, request{method: http.MethodGet, path: path, query: query})
}

func post[T any, D door](ctx context.Context, d D, path string, body any) (T, error) {
	return call[T](ctx, d, postRequest(path, nil, body))
}

func put[T any](ctx context.Context, o Operator, path string, body any) (T, error) {
	return call[T](ctx, o, request{method: http.MethodPut, path: path, body: body})
}

func remove[T any](ctx context.Context, o Operator, path string) (T, error) {
	return call[T](ctx, o, request{method: http.MethodDelete, path: path})
}

func postRequest(path string, query url.Values, body any, replyStatuses ...int) request {
	return request{method: http.MethodPost, path: path, query: query, body: body, replyStatuses: replyStatuses}
}

// addNonZero adds the parameters that are not zero to a query, and returns the query.
func addNonZero[T string | int | int64](query url.Values, parameters map[string]T) url.Values {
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
