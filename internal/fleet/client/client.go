// Package client speaks to a fleet server's operator API. Its errors are the
// server's own reasons, so a command exits as it would on the server.
package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	apiPath = "/api/v1/"
	// responseTimeout bounds the wait for an answer to begin. Starting a campaign for a
	// large fleet takes a while.
	responseTimeout = 5 * time.Minute
)

// Options say where a fleet is and who asks.
type Options struct {
	// URL is the server's public URL.
	URL   string
	Token string
	// FreshToken takes the place of a Token that would run out. It is called for each request.
	FreshToken func(context.Context) (string, error)
	// CAFile replaces the system's certificate authorities.
	CAFile string
}

// Client is an operator's connection to one fleet.
type Client struct {
	server *url.URL
	token  func(context.Context) (string, error)
	http   *http.Client
}

// New checks the options. It sends nothing yet.
func New(options Options) (*Client, error) {
	server, err := url.Parse(strings.TrimRight(options.URL, "/"))
	if err != nil || server.Host == "" || !httpclient.IsHTTP(server) || server.RawQuery != "" || server.Fragment != "" {
		return nil, reason.Usage.Because("the fleet's URL must be like https://fleet.example.com")
	}
	transport, err := httpclient.NewTransport(httpclient.TLS{CAFile: options.CAFile})
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = responseTimeout
	// A redirect would turn a POST into a GET, and report success for nothing done.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if options.FreshToken == nil {
		options.FreshToken = func(context.Context) (string, error) { return options.Token, nil }
	}
	return &Client{server: server, token: options.FreshToken, http: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// request is one call of the API.
type request struct {
	method, path string
	query        url.Values
	contentType  string
	body         io.Reader
}

// at joins the parts of a path. Each stays one part, even an id such as "..".
func at[Name ~string](collection string, name Name, rest ...string) string {
	escaped := url.PathEscape(string(name))
	if strings.Trim(escaped, ".") == "" {
		escaped = strings.ReplaceAll(escaped, ".", "%2E")
	}
	return strings.Join(append([]string{collection, escaped}, rest...), "/")
}

// queryOf encodes a struct by the query tags with which the server decodes it.
func queryOf[Query any](asked Query) url.Values {
	values, value := url.Values{}, reflect.ValueOf(asked)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name, given := field.Tag.Get("query"), value.FieldByIndex(field.Index); name != "" && !given.IsZero() {
			values.Set(name, fmt.Sprint(given.Interface()))
		}
	}
	return values
}

func get[Answer any](ctx context.Context, c *Client, path string, query url.Values) (Answer, error) {
	return call[Answer](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

// act posts with no body.
func act[Answer any](ctx context.Context, c *Client, path string) (Answer, error) {
	return call[Answer](ctx, c, request{method: http.MethodPost, path: path})
}

func post[Answer, Body any](ctx context.Context, c *Client, path string, body Body) (Answer, error) {
	return send[Answer](ctx, c, http.MethodPost, path, body)
}

func send[Answer, Body any](ctx context.Context, c *Client, method, path string, body Body) (answer Answer, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, reason.Usage.Because("the request cannot be encoded: %v", err)
	}
	return call[Answer](ctx, c, request{method: method, path: path, contentType: "application/json", body: bytes.NewReader(encoded)})
}

func call[Answer any](ctx context.Context, c *Client, r request) (answer Answer, err error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	if err != nil {
		return answer, c.unreachable(err)
	}
	if err := json.Unmarshal(content, &answer); err != nil {
		return answer, reason.Failure.Because("the answer of %s is not that of a Pawl fleet: %v", httpclient.Redact(c.server), err).Then("check the fleet's URL")
	}
	return answer, nil
}

// open returns the body of a successful answer.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	made, err := http.NewRequestWithContext(ctx, r.method, c.server.String()+apiPath+r.path, r.body)
	if err != nil {
		return nil, err
	}
	made.URL.RawQuery = r.query.Encode()
	token, err := c.token(ctx)
	if err != nil {
		return nil, err
	}
	made.Header.Set("Authorization", "Bearer "+token)
	if r.contentType != "" {
		made.Header.Set("Content-Type", r.contentType)
	}
	response, err := c.http.Do(made)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, c.refusal(response)
}

func (c *Client) unreachable(err error) *reason.Reason {
	why := httpclient.Explain(c.server, err)
	if why.Code == reason.UntrustedServer {
		return why.Then("name the server's certificate authority with --ca-file")
	}
	return why.Then("check the fleet's URL, and that its server runs")
}

// refusal reads a problem document, or else says who may have answered in the fleet's place.
func (c *Client) refusal(response *http.Response) *reason.Reason {
	var problem protocol.Problem
	unreadable := json.UnmarshalRead(io.LimitReader(response.Body, protocol.MaxBodyBytes), &problem)
	server := httpclient.Redact(c.server)
	switch location, noRedirect := response.Location(); {
	case response.StatusCode > http.StatusInternalServerError:
		return reason.Unreachable.Because("%s answers %s", server, response.Status).Then("try again")
	case unreadable == nil && problem.Code != "":
		return &reason.Reason{Code: reason.Code(problem.Code), Text: problem.Detail, Next: problem.Next}
	case noRedirect == nil:
		return reason.Failure.Because("%s redirects to %s", server, httpclient.Origin(location)).Then("give the fleet's public URL")
	}
	return reason.Failure.Because("%s answers %s, and not as a Pawl fleet does", server, response.Status).
		Then("check the fleet's URL, and the limits of any proxy before it")
}
