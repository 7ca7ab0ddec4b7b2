// Package signin_test has people and pipelines reach a real server through OpenID Connect. The provider is
// the OAuth2 Proxy project's mockoidc, which has no login page. Pipelines' tokens are SIMULATED, with its key.
package signin_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

const rules = `
[people]
issuer = %[1]q
client_id = %[2]q
client_secret_file = "secret"

[[group]]
name = "everyone"
role = "read"

[[group]]
name = "lab"
role = "operate"
selector = "site=lab"

[[group]]
name = "release"
role = "operate"

[[group]]
name = "admins"
role = "admin"

[[pipeline]]
name = "firmware"
issuer = %[1]q
audience = "https://fleet.example.com"
role = "operate"
claims = { repository_id = "4711", ref = "refs/tags/v*" }
`

// site is a provider, and the replicas of a fleet that trusts it.
type site struct {
	*testing.T
	*fleettest.Fleet
	replicas []*fleettest.Fleet
	config   string

	// mu guards the provider and all below it.
	mu       sync.Mutex
	provider *mockoidc.MockOIDC
	isDown   bool
	// refreshes counts those that the provider has answered.
	refreshes int
	// tamper changes a request before the provider sees it.
	tamper func(*http.Request)
}

func newProvider(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, provider: fleettest.Get(mockoidc.NewServer(nil))(t), config: filepath.Join(t.TempDir(), "oidc.toml"), tamper: func(*http.Request) {}}
	s.provider.CodeChallengeMethodsSupported, s.provider.RefreshTTL = []string{"S256"}, 24*time.Hour
	rigtest.Must(t, s.provider.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.isDown {
				panic(http.ErrAbortHandler)
			}
			if r.FormValue("grant_type") == "refresh_token" && r.FormValue("client_secret") != "" {
				s.refreshes++
			}
			s.tamper(r)
			next.ServeHTTP(w, r)
		})
	}))
	rigtest.Must(t, s.provider.Start(fleettest.Get(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t), nil))
	t.Cleanup(func() { _ = s.provider.Server.Close() })
	rigtest.Must(t, os.WriteFile(s.config, fmt.Appendf(nil, rules, s.provider.Issuer(), s.provider.ClientID), 0o600))
	rigtest.Must(t, os.WriteFile(filepath.Join(filepath.Dir(s.config), "secret"), []byte(s.provider.ClientSecret+"\n"), 0o600))
	return s
}

func newSite(t *testing.T) *site {
	s := newProvider(t)
	s.Fleet = s.serve(datadir.Options{})
	return s
}

// Skip is the test's, which the fleet's would hide.
func (s *site) Skip(args ...any) { s.T.Skip(args...) }

func (s *site) serve(data datadir.Options) *fleettest.Fleet {
	f := fleettest.StartWith(s.T, server.Options{Options: data, OIDC: s.config})
	s.replicas = append(s.replicas, f)
	return f
}

func (s *site) atProvider(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// pass sets every clock forward.
func (s *site) pass(d time.Duration) {
	s.atProvider(func() { s.provider.FastForward(d) })
	for _, f := range s.replicas {
		f.Skip(d)
	}
}

func (s *site) changeKey() {
	s.atProvider(func() { s.provider.Keypair = fleettest.Get(mockoidc.RandomKeypair(2048))(s) })
}

// token is a job's, with some claims changed.
func (s *site) token(changes jwt.MapClaims) (token string) {
	s.atProvider(func() {
		now := s.provider.Now()
		claims := jwt.MapClaims{
			"iss": s.provider.Issuer(), "aud": "https://fleet.example.com", "iat": now.Unix(), "exp": now.Add(10 * time.Minute).Unix(),
			"sub": "repo:acme/firmware:ref:refs/tags/v2.0", "repository_id": "4711", "ref": "refs/tags/v2.0",
		}
		maps.Copy(claims, changes)
		token = fleettest.Get(s.provider.Keypair.SignJWT(claims))(s)
	})
	return token
}

func (s *site) operator(token string) fleet.Operator {
	s.Helper()
	return fleettest.Get(s.Tokens.Authenticate(s.Context(), token, netip.Addr{}))(s)
}

// expect sends a request to the API.
func (s *site) expect(token, route, body string, status int, words string) {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := fleettest.Get(http.NewRequestWithContext(s.Context(), method, s.URL+"/api/v1/"+path, bytes.NewReader([]byte(body))))(s)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	rigtest.Must(s, err)
	defer response.Body.Close()
	if answer := string(fleettest.Get(io.ReadAll(response.Body))(s)); response.StatusCode != status || !strings.Contains(answer, words) {
		s.Errorf("%s: got %d %s, want %d with %q", route, response.StatusCode, answer, status, words)
	}
}

func (s *site) audited(action string) string {
	return fmt.Sprint(fleettest.Get(s.Audit(s.Context(), fleettest.Admin, fleet.AuditQuery{Search: action}))(s).Items)
}

func (s *site) says(text string, phrases ...string) {
	s.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			s.Errorf("%q is not in: %s", phrase, text)
		}
	}
}

func user(name string, groups ...string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: "id-of-" + name, Email: name + "@example.com", EmailVerified: true, Groups: groups}
}

// visitor is a browser with no pages, which follows one redirect at a time.
type visitor struct {
	*site
	client *http.Client
}

func (s *site) newVisitor() visitor {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return visitor{s, &http.Client{Jar: fleettest.Get(cookiejar.New(nil))(s), CheckRedirect: stay}}
}

// get returns where the answer leads, or else its page.
func (v visitor) get(address string) string {
	v.Helper()
	response, err := v.client.Do(fleettest.Get(http.NewRequestWithContext(v.Context(), http.MethodGet, address, nil))(v))
	rigtest.Must(v, err)
	defer response.Body.Close()
	return cmp.Or(response.Header.Get("Location"), string(fleettest.Get(io.ReadAll(response.Body))(v)))
}

// authorize returns the address to which the provider sends the person back.
func (v visitor) authorize(person mockoidc.User) string {
	v.provider.QueueUser(person)
	return v.get(v.get(v.URL + "/sign-in/oidc?next=/devices"))
}

func (s *site) signIn(person mockoidc.User) visitor {
	s.Helper()
	v := s.newVisitor()
	if next := v.get(v.authorize(person)); next != "/devices" {
		s.Fatalf("the sign-in led to: %s", next)
	}
	return v
}

func (v visitor) session() string {
	for _, cookie := range v.client.Jar.Cookies(fleettest.Get(url.Parse(v.URL))(v)) {
		if cookie.Name == "pawl_session" {
			return cookie.Value
		}
	}
	return ""
}

// role is empty for a visitor who is not let in.
func (v visitor) role(at *fleettest.Fleet) fleet.Role {
	by, _ := at.Sessions.Operator(v.Context(), v.session())
	return by.Role
}

func (v visitor) hasRole(want fleet.Role) {
	v.Helper()
	if got := v.role(v.Fleet); got != want {
		v.Errorf("the role is %q, want %q", got, want)
	}
}

func (v visitor) operator() fleet.Operator {
	v.Helper()
	return fleettest.Get(v.Sessions.Operator(v.Context(), v.session()))(v)
}
