package identity

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"pawl/internal/wire/reason"
)

// usualScopes are asked for where the provider offers them. Some refuse a sign-in for one that they do not know.
var usualScopes = []string{"email", "profile", "groups", oidc.ScopeOfflineAccess}

// Flow is one sign-in. All of it follows from a secret that the browser keeps, so any replica can finish it.
type Flow struct{ Secret, RedirectURL string }

func (f Flow) derive(purpose string) string {
	mac := hmac.New(sha256.New, []byte(f.Secret))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Owns reports whether an answer with this state belongs to the flow.
func (f Flow) Owns(state string) bool {
	return f.Secret != "" && hmac.Equal([]byte(state), []byte(f.derive("state")))
}

// Answer is the provider's word on a person. Without a RefreshToken it cannot be asked again.
type Answer struct {
	Person
	RefreshToken string
}

// client is this fleet as a client of the people's provider.
type client struct {
	*Providers
	issuer   *issuer
	provider *discovery
	oauth    oauth2.Config
}

func (p *Providers) client(flow Flow) (*client, error) {
	c := &client{Providers: p, issuer: p.issuers[p.People.Issuer]}
	provider, err := c.issuer.discover()
	if err != nil {
		return nil, err
	}
	scopes := p.People.Scopes
	if scopes == nil {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		_ = provider.Claims(&offered) // It need not list them.
		scopes = slices.DeleteFunc(slices.Clone(usualScopes), func(scope string) bool { return offered.Scopes != nil && !slices.Contains(offered.Scopes, scope) })
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	c.provider = provider
	c.oauth = oauth2.Config{ClientID: p.People.ClientID, ClientSecret: p.clientSecret, Endpoint: provider.Endpoint(), RedirectURL: flow.RedirectURL, Scopes: scopes}
	if p.clientSecret == "" {
		c.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return c, nil
}

// Start returns the address at which the browser signs in.
func (p *Providers) Start(flow Flow) (string, error) {
	c, err := p.client(flow)
	if err != nil {
		return "", err
	}
	return c.oauth.AuthCodeURL(flow.derive("state"), oidc.Nonce(flow.derive("nonce")), oauth2.S256ChallengeOption(flow.derive("verifier"))), nil
}

// Finish takes the code of an answer that the flow Owns.
func (p *Providers) Finish(ctx context.Context, flow Flow, code string) (Answer, error) {
	c, err := p.client(flow)
	if err != nil {
		return Answer{}, err
	}
	ctx = oidc.ClientContext(ctx, c.issuer.client)
	granted, err := c.oauth.Exchange(ctx, code, oauth2.VerifierOption(flow.derive("verifier")))
	if err != nil {
		return Answer{}, c.explain(err)
	}
	claims, err := c.idClaims(ctx, granted)
	if err != nil {
		return Answer{}, err
	}
	if claims.value("nonce") != flow.derive("nonce") {
		return Answer{}, reason.Unauthenticated.Because("the provider sent no ID token for this sign-in").Then("sign in again")
	}
	person, err := c.person(ctx, granted, claims)
	return Answer{person, granted.RefreshToken}, err
}

// Renew asks about a person again. Keep the RefreshToken even after an error, since the last one may be used up.
func (p *Providers) Renew(ctx context.Context, last Answer) (Answer, error) {
	c, err := p.client(Flow{})
	if err != nil {
		return last, err
	}
	ctx = oidc.ClientContext(ctx, c.issuer.client)
	granted, err := c.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: last.RefreshToken}).Token()
	if err != nil {
		return last, c.explain(err)
	}
	last.RefreshToken = granted.RefreshToken
	claims, err := c.idClaims(ctx, granted)
	if err != nil {
		return last, err
	}
	// A provider that only repeats the first ID token says nothing of today's groups.
	if issued, _ := strconv.ParseFloat(claims.value("iat"), 64); p.now().Sub(time.Unix(int64(issued), 0)) > maxClockSkew {
		claims = nil
	}
	person, err := c.person(ctx, granted, claims)
	if err != nil {
		return last, err
	}
	if person.Subject != last.Subject {
		return last, errOtherPerson
	}
	// One session has one name in the audit log.
	last.Groups = person.Groups
	return last, nil
}

var errOtherPerson = reason.Unauthenticated.Because("the provider answers about another person").Then("sign in again")

// idClaims are nil if there is no ID token, which a refresh need not bring.
func (c *client) idClaims(ctx context.Context, granted *oauth2.Token) (Claims, error) {
	raw, _ := granted.Extra("id_token").(string)
	if raw == "" {
		return nil, nil
	}
	token, claims, err := c.issuer.verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	return claims, c.checkAudience(token, claims)
}

func (p *Providers) checkAudience(token *oidc.IDToken, claims Claims) error {
	// Another client may ask for a token that also names this one.
	if party := claims.value("azp"); !slices.Contains(token.Audience, p.People.ClientID) || (party != "" && party != p.People.ClientID) {
		return reason.Unauthenticated.Because("the ID token was made for another client than this fleet").Then("check client_id in the server's --oidc file")
	}
	return nil
}

// person asks the userinfo endpoint for what the ID token lacks, as some providers have groups only there.
func (c *client) person(ctx context.Context, granted *oauth2.Token, claims Claims) (Person, error) {
	isComplete := len(claims.values(c.People.GroupsClaim)) > 0 && claims.value(c.People.NameClaim) != ""
	if isComplete || c.provider.UserInfoEndpoint() == "" {
		return c.personOf(claims), nil
	}
	info, err := c.provider.UserInfo(ctx, oauth2.StaticTokenSource(granted))
	if err != nil {
		return Person{}, c.issuer.failed(err)
	}
	if claims != nil && info.Subject != claims.value("sub") {
		return Person{}, errOtherPerson
	}
	more, err := claimsOf(info.Claims)
	if err != nil || more == nil {
		return c.personOf(claims), err
	}
	maps.Copy(more, claims)
	return c.personOf(more), nil
}

// explain tells the provider's refusal from its failure. It quotes no description, which may hold a token.
func (c *client) explain(err error) error {
	refusal, isAnswer := errors.AsType[*oauth2.RetrieveError](err)
	if !isAnswer {
		return c.issuer.failed(err)
	}
	status := refusal.Response.StatusCode
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || refusal.ErrorCode == "" {
		return c.issuer.failed(errors.New(refusal.Response.Status))
	}
	why := reason.Unauthenticated.Because("the provider refuses with %q", shown(refusal.ErrorCode))
	if refusal.ErrorCode == "invalid_grant" {
		return why.Then("sign in again")
	}
	return why.Then("check client_id and client_secret_file in the server's --oidc file")
}
