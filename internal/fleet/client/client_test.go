package client_test

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

// These tests are about what may stand between a client and its fleet. The
// commands' scripts test the client against the fleet itself.

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func connect(t *testing.T, options client.Options) *client.Client {
	options.Token = "secret"
	connection, err := client.New(options)
	rigtest.Must(t, err)
	t.Cleanup(connection.Close)
	return connection
}

func TestAnswersThatAreNotTheFleets(t *testing.T) {
	for name, test := range map[string]struct {
		status   int
		location string
		code     reason.Code
		says     string
	}{
		"a proxy with no server":   {http.StatusBadGateway, "", reason.Unreachable, "502 Bad Gateway"},
		"a proxy's size limit":     {http.StatusRequestEntityTooLarge, "", reason.Failure, "413"},
		"another site's home page": {http.StatusOK, "", reason.Failure, "not that of a Pawl fleet"},
		"a redirect":               {http.StatusFound, "/elsewhere", reason.Failure, "redirects to"},
	} {
		t.Run(name, func(t *testing.T) {
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/elsewhere" {
					t.Error("the client followed a redirect")
				}
				if test.location != "" {
					w.Header().Set("Location", test.location)
				}
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, "<html>")
			})
			_, err := connect(t, client.Options{URL: url}).Pause(t.Context(), "release", fleet.Seen{})
			if !reason.Is(err, test.code) || !strings.Contains(err.Error(), test.says) {
				t.Errorf("got %+v, want %s with %q", reason.Of(err), test.code, test.says)
			}
		})
	}
}

func TestRequestsStayBelowTheServersPath(t *testing.T) {
	asked := make(chan string, 1)
	connection := connect(t, client.Options{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.RequestURI
		_, _ = io.WriteString(w, "{}")
	}) + "/fleet/"})
	for name, want := range map[string]string{"..": "%2E%2E", "a/b?c#d": "a%2Fb%3Fc%23d", "1.2": "1.2"} {
		_, err := connection.Members(t.Context(), name, fleet.MemberQuery{Failures: true, Paging: fleet.Paging{After: "a&b"}})
		rigtest.Must(t, err)
		if got := <-asked; got != "/fleet/api/v1/campaigns/"+want+"/members?after=a%26b&failures=true" {
			t.Errorf("%q was sent as %s", name, got)
		}
	}
}

func TestTokenDoesNotGoToABundlesHost(t *testing.T) {
	cdn := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "bundle"+r.Header.Get("Authorization"))
	})
	content, err := connect(t, client.Options{URL: serve(t, http.NotFound)}).OpenBundle(t.Context(), fleet.Bundle{URL: cdn})
	rigtest.Must(t, err)
	defer content.Close()
	if got, err := io.ReadAll(content); string(got) != "bundle" {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestPrivateCertificateAuthority(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"name":"ci"}`) }))
	defer server.Close()
	_, err := connect(t, client.Options{URL: server.URL}).Me(t.Context())
	if !reason.Is(err, reason.UntrustedServer) || !strings.Contains(reason.Of(err).Next, "--ca-file") {
		t.Errorf("without the authority: %v", err)
	}
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	rigtest.Must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	if me, err := connect(t, client.Options{URL: server.URL, CAFile: caFile}).Me(t.Context()); me.Name != "ci" {
		t.Errorf("with the authority: %+v (%v)", me, err)
	}
}
