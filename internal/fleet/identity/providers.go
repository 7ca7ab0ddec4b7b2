package identity

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/platform/httpclient"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

const (
	// WordLasts is how long the provider's word on a person counts. One who has lost their group has lost their access by then.
	WordLasts = 5 * time.Minute
	// finishWithin is how long a pipeline's request may outlast its token, which can be shorter than an upload.
	finishWithin = time.Hour
	// maxClockSkew is how far a provider's clock may be off.
	maxClockSkew = time.Minute
)

// Providers are those of a config.
type Providers struct {
	Config
	issuers      map[string]*issuer
	clientSecret string
	now          func() time.Time
}

// New reads the files that the config names, and sends nothing.
func New(config Config, now func() time.Time) (*Providers, error) {
	transport, err := httpclient.NewTransport(httpclient.TLS{CAFile: config.CAFile})
	if err != nil {
		return nil, err
	}
	p := &Providers{Config: config, issuers: map[string]*issuer{}, now: now}
	for _, rule := range config.Pipelines {
		p.issuers[rule.Issuer] = newIssuer(rule.Issuer, transport, now)
	}
	if config.People == nil {
		return p, nil
	}
	p.issuers[config.People.Issuer] = newIssuer(config.People.Issuer, transport, now)
	if path := config.People.ClientSecretFile; path != "" {
		content, err := smallfile.Read(path, smallfile.Value)
		if err != nil {
			return nil, reason.BadConfig.Because("read the client's secret: %v", err).Then("check client_secret_file")
		}
		if p.clientSecret = strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF")); p.clientSecret == "" {
			return nil, reason.BadConfig.Because("the client's secret in %s is empty", path).Then("fill the file, or leave client_secret_file out for a public client")
		}
	}
	return p, nil
}

// HasPeople reports whether people can sign in. It takes nil for no providers.
func (p *Providers) HasPeople() bool { return p != nil && p.People != nil }

// Check asks each provider about itself, and reports those that fail.
func (p *Providers) Check(report func(error)) {
	for _, each := range p.issuers {
		if _, err := each.discover(); err != nil {
			report(err)
		}
	}
}

// IssuerOf is whom a secret claims to come from. It is empty for any but an OIDC token.
func IssuerOf(secret string) string {
	var claimed struct {
		Issuer string `json:"iss"`
	}
	if parts := strings.SplitN(secret, ".", 4); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1]) // What is no token has no issuer.
		_ = json.Unmarshal(payload, &claimed)
	}
	return claimed.Issuer
}

// Bearer returns the pipeline or the person whose ID token this is. It takes nil for no providers.
func (p *Providers) Bearer(ctx context.Context, raw string) (by fleet.Operator, err error) {
	named := IssuerOf(raw)
	if p == nil || p.issuers[named] == nil {
		return by, reason.Unauthenticated.Because("the fleet takes no OIDC token from %q", shown(named)).Then("name that issuer in the server's --oidc file")
	}
	token, claims, err := p.issuers[named].verify(ctx, raw)
	if err != nil {
		return by, err
	}
	if isPerson := p.HasPeople() && named == p.People.Issuer && slices.Contains(token.Audience, p.People.ClientID); !isPerson {
		by, err = p.pipelineOf(named, claims)
		by.Vouched = fleet.Vouched{Until: token.Expiry.Add(finishWithin)}
		return by, err
	}
	until := token.IssuedAt.Add(WordLasts)
	if now := p.now(); !now.Before(until) || token.IssuedAt.After(now.Add(maxClockSkew)) {
		return by, reason.Unauthenticated.Because("the ID token was issued at %s, and a person's counts for %s from then", token.IssuedAt.UTC().Format(time.RFC3339), WordLasts).
			Then("get a new one; with --token-command, pawl-fleet does so itself")
	}
	if err := p.checkAudience(token, claims); err != nil {
		return by, err
	}
	by, err = p.Operator(p.personOf(claims))
	by.Vouched = fleet.Vouched{Until: until}
	return by, err
}
