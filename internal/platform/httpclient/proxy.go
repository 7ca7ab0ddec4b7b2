package httpclient

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"

	"pawl/internal/wire/reason"
)

// checkTunnel names a proxy's refusal as the proxy's. Go's own error has only the status text.
func checkTunnel(_ context.Context, _ *url.URL, connect *http.Request, response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	return ProxyRefusal(Origin(&url.URL{Scheme: "https", Host: connect.Host}), response.StatusCode)
}

// ProxyRefusal words the status with which a proxy has refused the way to a server.
func ProxyRefusal(server string, status int) *reason.Reason {
	return reason.Unreachable.Because("the proxy for %s answers %d %s", server, status, http.StatusText(status)).
		Then("check the proxy, and the user and password in HTTPS_PROXY or HTTP_PROXY")
}

// ignoredProxy names the variable that should give a scheme's proxy, if Go passes over it as malformed.
func ignoredProxy(scheme string) string {
	for _, name := range []string{strings.ToUpper(scheme) + "_PROXY", scheme + "_proxy"} {
		value := os.Getenv(name)
		if value == "" {
			continue
		}
		if parsed, err := url.Parse(value); err == nil && parsed.Host != "" {
			return ""
		}
		if parsed, err := url.Parse("http://" + value); err == nil && !strings.HasSuffix(parsed.Host, ":") {
			return ""
		}
		return name
	}
	return ""
}
