package runner_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/runner"
	"pawl/test/rig/rigtest"
)

// service counts the requests that reach its handler.
type service struct {
	*httptest.Server
	requests atomic.Int32
}

func unstarted(t *testing.T, handle http.HandlerFunc) *service {
	s := &service{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handle(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, handle http.HandlerFunc) *service {
	s := unstarted(t, handle)
	s.Start()
	return s
}

func post(t *testing.T, url string) runner.Call {
	return runner.Call{
		Purpose: runner.Dispatch, Key: "abc", Dir: t.TempDir(), Timeout: rigtest.Timeout,
		Request: &runner.Request{Probe: effect.Probe{URL: url}, Body: []byte(`{"a":1}`)},
	}
}

func send(t *testing.T, call runner.Call) effect.Answer {
	return runner.Targets{}.Call(t.Context(), call)
}

// file puts a file beside the call's plan, and returns its name.
func file(t *testing.T, call runner.Call, name, content string) string {
	rigtest.Must(t, os.WriteFile(filepath.Join(call.Dir, name), []byte(content), 0o600))
	return name
}

func TestTheRequests(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/a/b" {
			w.WriteHeader(http.StatusNotFound)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, strings.Split(r.RequestURI, "&pawl_nonce=")[0], r.Header["Idempotency-Key"], r.Header["Content-Type"], r.Header["X-Site"], r.Header.Get("Authorization") == "Bearer s3cret", string(body))
	})
	for purpose, want := range map[runner.Purpose]string{
		runner.Dispatch: `POST /a%2Fb?c=d ["abc"] [application/json] [north] true {"a":1}`,
		runner.Query:    `GET /a%2Fb?c=d [] [] [north] true`,
	} {
		call := post(t, s.URL+"/a%2Fb?c=d")
		call.Purpose, call.Request.Headers = purpose, map[string]string{"x-site": "north"}
		call.Request.HeaderFiles = map[string]string{"Authorization": file(t, call, "token", "\uFEFFBearer s3cret\r\n")}
		if got := send(t, call); got.Receipt != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestStatuses(t *testing.T) {
	const done, absent, conflict, unknown = effect.OutcomeDone, effect.OutcomeAbsent, effect.OutcomeConflict, effect.OutcomeUnknown
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			status = http.StatusNotFound
		}
		w.Header().Set("Location", "/200")
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
	})
	for status, want := range map[int][2]effect.Outcome{
		200: {done, done}, 201: {done, unknown}, 204: {done, unknown},
		302: {unknown, unknown}, 307: {unknown, unknown}, 308: {unknown, unknown},
		400: {unknown, unknown}, 404: {unknown, absent}, 409: {unknown, unknown}, 422: {conflict, unknown},
		429: {absent, unknown}, 500: {unknown, unknown}, 503: {unknown, unknown},
	} {
		dispatch, query := post(t, fmt.Sprint(s.URL, "/", status)), post(t, fmt.Sprint(s.URL, "/", status))
		dispatch.Absent, query.Purpose = []int{429}, runner.Query
		before := s.requests.Load()
		sent := send(t, dispatch).Outcome
		requests := s.requests.Load() - before
		if got := [2]effect.Outcome{sent, send(t, query).Outcome}; got != want || requests != 1 {
			t.Errorf("status %d: a dispatch of %d requests and a query got %v, want %v", status, requests, got, want)
		}
	}
}

// Go's client sends a request with an Idempotency-Key again if a connection that
// it has used before breaks.
func TestALostReplyIsOneRequestAndUnknown(t *testing.T) {
	for _, secure := range []bool{false, true} {
		s := unstarted(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/lose" {
				panic(http.ErrAbortHandler)
			}
		})
		call := post(t, "")
		if s.EnableHTTP2 = secure; secure {
			s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
			s.StartTLS()
			call.Request.CAFile = file(t, call, "ca.pem", certificatePEM(s))
		} else {
			s.Start()
		}
		for i, want := range []effect.Outcome{effect.OutcomeDone, effect.OutcomeUnknown} {
			call.Request.URL = s.URL + []string{"/", "/lose"}[i]
			if got := send(t, call); got.Outcome != want || int(s.requests.Load()) != i+1 {
				t.Errorf("%s: got %+v after %d requests", call.Request.URL, got, s.requests.Load())
			}
		}
	}
}

func TestASilentServiceIsUnknown(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	call := post(t, s.URL)
	call.Timeout = 20 * time.Millisecond
	var got effect.Answer
	rigtest.Eventually(t, "a request that arrives in time", func() bool {
		call.Timeout *= 2
		got = send(t, call)
		return got.Outcome != effect.OutcomeAbsent || s.requests.Load() > 0
	})
	if got.Outcome != effect.OutcomeUnknown || !strings.Contains(got.Detail, "timed out") {
		t.Errorf("got %+v", got)
	}
}

func TestARequestThatNeverLeftIsNotDone(t *testing.T) {
	plain, untrusted := serve(t, func(http.ResponseWriter, *http.Request) {}), unstarted(t, func(http.ResponseWriter, *http.Request) {})
	untrusted.StartTLS()
	for want, change := range map[string]func(runner.Call){
		// No server can have port 0.
		"cannot reach":   func(c runner.Call) { c.Request.URL = "http://me:s3cret@127.0.0.1:0/s3cret?s3cret" },
		"is not trusted": func(c runner.Call) { c.Request.URL = untrusted.URL },
		"no such file":   func(c runner.Call) { c.Request.HeaderFiles = map[string]string{"A": "missing"} },
		"must hold one line": func(c runner.Call) {
			c.Request.HeaderFiles = map[string]string{"A": file(t, c, "token", "s3cret\nB: 1")}
		},
		"no certificate": func(c runner.Call) { c.Request.CAFile = file(t, c, "ca.pem", "s3cret") },
	} {
		call := post(t, plain.URL)
		change(call)
		if got := send(t, call); got.Outcome != effect.OutcomeAbsent || !strings.Contains(got.Detail, want) || strings.Contains(got.Detail, "s3cret") {
			t.Errorf("got %+v, want %q", got, want)
		}
		call.Purpose = runner.Query
		if got := send(t, call); got.Outcome != effect.OutcomeUnknown {
			t.Errorf("%s: a query got %+v", want, got)
		}
	}
	if requests := plain.requests.Load() + untrusted.requests.Load(); requests != 0 {
		t.Errorf("%d requests arrived", requests)
	}
}

func certificatePEM(s *service) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

func TestAClientCertificate(t *testing.T) {
	var s *service
	s = unstarted(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Equal(s.Certificate()))
	})
	s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	s.StartTLS()
	call := post(t, s.URL)
	call.Request.CAFile = file(t, call, "ca.pem", certificatePEM(s))
	if got := send(t, call); got.Outcome == effect.OutcomeDone || s.requests.Load() != 0 {
		t.Errorf("with no certificate: %+v", got)
	}
	key, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	rigtest.Must(t, err)
	call.Request.CertFile = file(t, call, "cert.pem", certificatePEM(s))
	call.Request.KeyFile = filepath.Join(call.Dir, file(t, call, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	if got := send(t, call); got.Receipt != "true" {
		t.Errorf("with a certificate: %+v", got)
	}
}

func TestCredentialsThatAServiceEchoesAreNotKept(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.Header["Authorization"], r.Header["X-Api-Key"], password)
	})
	call := post(t, strings.Replace(s.URL, "//", "//me:s3cret@", 1))
	call.Request.HeaderFiles = map[string]string{"X-Api-Key": file(t, call, "key", "t0ken")}
	if got, want := send(t, call).Receipt, "[Basic [redacted]] [[redacted]][redacted]"; got != want {
		t.Errorf("the receipt is %q, want %q", got, want)
	}
}

func TestAnEndlessReplyIsCut(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, "receipt.")
		}
	})
	if got := send(t, post(t, s.URL)); got.Outcome != effect.OutcomeDone || len(got.Receipt) != 2*effect.MaxReceiptBytes {
		t.Errorf("got %s, with %d bytes", got.Outcome, len(got.Receipt))
	}
}
