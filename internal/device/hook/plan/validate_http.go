package plan

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"pawl/internal/platform/httpclient"
)

var validHeader = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// reservedHeaders are set by Pawl or by HTTP itself.
var reservedHeaders = []string{"Idempotency-Key", "Content-Length", "Transfer-Encoding", "Connection", "Host"}

func (v *validator) service() {
	service := v.HTTP
	if service == nil {
		return
	}
	v.failIf(service.URL == "", "http.url", "is required")
	v.url("http.url", service.URL)
	if service.QueryURL != "" {
		v.url("http.query_url", service.QueryURL)
		v.failIf(v.has("query"), "query", "an effect has either query or http.query_url, not both")
	}
	v.headers("http.headers", service.Headers)
	v.headers("http.header_files", service.HeaderFiles)
	v.failIf(service.CertFile == "" && service.KeyFile != "", "http.key_file", "has no meaning without cert_file")
	for _, status := range v.NotDoneStatuses() {
		v.failIf(status < 300 || status > 599 || status == http.StatusUnprocessableEntity, "not_done",
			"status %d cannot mean not done: use 300 to 599, except 422, which means conflict", status)
	}
}

// url does not quote the URL, which may hold a secret.
func (v *validator) url(field, template string) {
	parsed, err := url.Parse(Expand(template, func(string) string { return "0" }))
	v.failIf(err != nil || !httpclient.IsHTTP(parsed) || parsed.Host == "", field, "must be an http:// or https:// URL")
}

func (v *validator) headers(field string, headers map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		v.failIf(!validHeader.MatchString(name), field, "%q is not the name of a header", name)
		v.failIf(slices.Contains(reservedHeaders, http.CanonicalHeaderKey(name)), field, "%s is set by Pawl", name)
	}
}

// NotDoneStatuses are the statuses with which the service says that it did nothing.
func (e Effect) NotDoneStatuses() []int { return slices.Concat(e.NotDone, e.HTTP.NotDone) }
