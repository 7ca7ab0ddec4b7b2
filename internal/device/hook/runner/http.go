package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"pawl/internal/device/effect"
	"pawl/internal/platform/httpclient"
	"pawl/internal/platform/smallfile"
)

func request(ctx context.Context, call Call) effect.Answer {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, secrets, err := call.newRequest(ctx)
	if err != nil {
		return call.notSent(err.Error())
	}
	transport, err := call.newTransport()
	if err != nil {
		return call.notSent(err.Error())
	}
	// A transport, unlike a client, follows no redirect.
	response, err := transport.RoundTrip(req)
	if err != nil {
		cause := redact(httpclient.Explain(req.URL, err).Text, secrets)
		if ctx.Err() != nil {
			cause = call.describeCancel(ctx)
		}
		if !connected.Load() {
			return call.notSent(cause)
		}
		return unknown("no reply: " + cause)
	}
	defer response.Body.Close()

	answer := unknown(fmt.Sprintf("status %d", response.StatusCode))
	answer.Outcome = call.outcome(response.StatusCode)
	if answer.Outcome == effect.OutcomeDone {
		// The status is the answer; a body that breaks off only shortens the receipt.
		body, _ := io.ReadAll(io.LimitReader(response.Body, keptOutputBytes))
		answer.Receipt = receipt(redact(string(body), secrets))
	}
	return answer
}

func (c Call) outcome(status int) effect.Outcome {
	dispatch := c.Purpose == Dispatch
	switch {
	case status == http.StatusOK, dispatch && status/100 == 2:
		return effect.OutcomeDone
	case !dispatch && status == http.StatusNotFound, slices.Contains(c.Absent, status):
		return effect.OutcomeAbsent
	case dispatch && status == http.StatusUnprocessableEntity:
		return effect.OutcomeConflict
	}
	return effect.OutcomeUnknown
}

// newRequest also returns the credentials in the request, which a service may echo.
func (c Call) newRequest(ctx context.Context) (req *http.Request, secrets []string, err error) {
	method, body := http.MethodGet, io.Reader(nil)
	if c.Purpose == Dispatch {
		method, body = http.MethodPost, bytes.NewReader(c.Request.Body)
	}
	if req, err = http.NewRequestWithContext(ctx, method, c.Request.URL, body); err != nil {
		return nil, nil, errors.New("its URL is not valid")
	}
	req.Header.Set("User-Agent", "pawl")
	if c.Purpose == Dispatch {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Idempotency-Key", `"`+string(c.Key)+`"`)
	}
	if password, has := req.URL.User.Password(); has || req.URL.User.Username() != "" {
		req.SetBasicAuth(req.URL.User.Username(), password)
		secrets = append(secrets, password)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Request.Headers)) {
		req.Header.Set(name, c.Request.Headers[name])
	}
	for _, name := range slices.Sorted(maps.Keys(c.Request.HeaderFiles)) {
		content, err := smallfile.Read(c.path(c.Request.HeaderFiles[name]), smallfile.Value)
		value := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
		oneLine := value != "" && !strings.ContainsAny(value, "\r\n")
		if err == nil && !oneLine {
			err = fmt.Errorf("%s must hold one line", c.Request.HeaderFiles[name])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("header %s: %w", name, err)
		}
		req.Header.Set(name, value)
		secrets = append(secrets, lastWord(value))
	}
	return req, append(secrets, lastWord(req.Header.Get("Authorization"))), nil
}

// lastWord is the token of a value such as "Bearer TOKEN".
func lastWord(value string) string { return value[strings.LastIndexByte(value, ' ')+1:] }

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

// newTransport makes a transport that cannot send a request twice. Go resends
// by itself on a connection that it has used before, and on HTTP/2 streams.
func (c Call) newTransport() (*http.Transport, error) {
	transport, err := httpclient.NewTransport(httpclient.TLS{
		CAFile: c.path(c.Request.CAFile), CertFile: c.path(c.Request.CertFile), KeyFile: c.path(c.Request.KeyFile),
	})
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives, transport.Protocols = true, new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	transport.MaxResponseHeaderBytes = 64 << 10
	return transport, nil
}

func (c Call) path(file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(c.Dir, file)
}
