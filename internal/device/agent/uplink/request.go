package uplink

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// requestTimeout is how long a request may take that asks for no wait.
const requestTimeout = time.Minute

// busyError is a refusal that says when to come back.
type busyError struct {
	error
	retryAfter time.Duration
}

func (b busyError) Unwrap() error { return b.error }

// brokenError is a request that the fleet has not refused: it did not get there, or its answer did not get back.
type brokenError struct{ error }

func (b brokenError) Unwrap() error { return b.error }

func (u *Uplink) route(path string) *url.URL { return u.server.JoinPath(path) }

func (u *Uplink) send(ctx context.Context, checkIn protocol.CheckIn) (reply answer, err error) {
	body, header, err := u.post(ctx, u.checkInURL, encode(checkIn), time.Duration(checkIn.Wait)*time.Second)
	reply.nextPoll = protocol.ParseNextPoll(header.Get(protocol.NextPollHeader))
	noNews := len(body) == 0 && checkIn.Report == nil
	if err != nil || noNews {
		return reply, err
	}
	if json.Unmarshal(body, &reply.Reply) != nil {
		return answer{}, reason.FleetUnreachable.Because("%s does not answer as a fleet does: the network may want a login", httpclient.Origin(u.server))
	}
	reply.settlesHold = !reply.Resend && reply.Challenge == ""
	return reply, nil
}

// enrol reads the token anew each time.
func (u *Uplink) enrol(ctx context.Context, proof protocol.Proof) (err error) {
	enrolment := protocol.Enrolment{Proof: proof}
	if enrolment.Token, err = u.options.Config.EnrolmentToken(u.credential.Load().Device); err != nil {
		return err
	}
	if transport, ok := u.options.Transport.(*httpclient.Reloading); ok && u.options.Config.CertFile != "" {
		transport.Reset() // Only a full handshake shows the certificate.
	}
	_, _, err = u.post(ctx, u.route(protocol.EnrolPath).String(), encode(enrolment), 0)
	return err
}

func (u *Uplink) post(ctx context.Context, address string, body []byte, wait time.Duration) ([]byte, http.Header, error) {
	limit := requestTimeout
	if wait > 0 {
		limit = wait + pollGrace
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Authorization", u.credential.Load().Authorization())
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "pawl")
	// Every request is safe to repeat. This unsent header lets Go do so when a kept connection turns out closed.
	// It would also repeat a long poll that was cut, and so hide the cut.
	if wait == 0 {
		request.Header["Idempotency-Key"] = nil
	}
	response, err := u.client.Do(request)
	if err != nil {
		return nil, nil, brokenError{httpclient.Explain(u.server, err)}
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, protocol.MaxBodyBytes))
	switch {
	case err != nil:
		return nil, nil, brokenError{httpclient.Explain(u.server, err)}
	case response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNoContent:
		return content, response.Header, nil
	}
	refusal := u.refusal(response.StatusCode, content)
	if pause := httpclient.RetryAfter(response.Header, time.Now()); pause > 0 {
		return nil, nil, busyError{refusal, pause}
	}
	// Proxies give up with 502, 503, 504, 408, or a code of their own.
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusRequestTimeout {
		return nil, nil, brokenError{refusal}
	}
	return nil, nil, refusal
}

func (u *Uplink) refusal(status int, body []byte) *reason.Reason {
	server := httpclient.Origin(u.server)
	var problem protocol.Problem
	switch {
	case status/100 == 3:
		return reason.UnsafeRedirect.Because("%s redirects the check-in, and the device's credential does not follow", server).
			Then("set fleet.url to the server's final address")
	case status == http.StatusProxyAuthRequired:
		return httpclient.ProxyRefusal(server, status)
	case status/100 == 4 && json.Unmarshal(body, &problem) == nil && problem.Code != "":
		return reason.Code(reason.Clip(problem.Code, 64)).Because("%s", problem.Detail).Then("%s", problem.Next)
	}
	return reason.FleetUnreachable.Because("%s answers %d %s", server, status, http.StatusText(status))
}
