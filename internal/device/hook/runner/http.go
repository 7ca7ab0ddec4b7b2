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

var errInvalidURL = errors.New("its URL is not valid")

// callService makes a dispatch or a query, with the requests that show who answered it.
func callService(ctx context.Context, call Call) effect.Answer {
	ask := func(question effect.Question) effect.Reply { return call.ask(ctx, question) }
	if call.Purpose == Dispatch {
		return effect.BelieveDispatch(call.roundTrip(ctx), ask)
	}
	return effect.Inquire(ask)
}

// roundTrip sends one request.
func (c Call) roundTrip(ctx context.Context) effect.Reply {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, secrets, err := c.newRequest(ctx)
	if err != nil {
		return effect.Reply{Answer: c.notSent(err.Error())}
	}
	transport, err := c.newTransport()
	if err != nil {
		return effect.Reply{Answer: c.notSent(err.Error())}
	}
	// A transport, unlike a client, follows no redirect.
	response, err := transport.RoundTrip(req)
	if err != nil {
		cause := redact(httpclient.Explain(req.URL, err).Text, secrets)
		if ctx.Err() != nil {
			cause = c.describeCancel(ctx)
		}
		if !connected.Load() {
			return effect.Reply{Answer: c.notSent(cause)}
		}
		return effect.Reply{Answer: unknown("no reply: " + cause)}
	}
	defer response.Body.Close()
	return c.readReply(response, secrets)
}

// newRequest also returns the credentials in the request, which a service may echo.
func (c Call) newRequest(ctx context.Context) (req *http.Request, secrets []string, err error) {
	method, body := http.MethodGet, io.Reader(nil)
	if c.Purpose == Dispatch {
		method, body = http.MethodPost, bytes.NewReader(c.Request.Body)
	}
	if req, err = http.NewRequestWithContext(ctx, method, c.Request.URL, body); err != nil {
		return nil, nil, errInvalidURL
	}
	req.Header.Set("User-Agent", "pawl")
	if c.Purpose == Dispatch {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Idempotency-Key", `"`+string(c.Key)+`"`)
	} else {
		req.Header.Set("Cache-Control", "no-cache, no-store")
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
