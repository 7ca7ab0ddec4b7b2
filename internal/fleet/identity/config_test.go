package identity_test

import (
	"fmt"
	"strings"
	"testing"

	"pawl/internal/fleet/identity"
)

const (
	people   = "[people]\nissuer = 'https://id.example.com'\nclient_id = 'pawl'\n[[group]]\nname = 'ota'\nrole = 'operate'\n"
	pipeline = "[[pipeline]]\nname = 'ci'\nissuer = 'https://ci.example.com'\naudience = 'fleet'\nrole = 'upload'\n"
	owned    = pipeline + "claims = { project_id = '7' }\n"
)

func TestARuleMustKeepOutTheIssuersOtherCustomers(t *testing.T) {
	for claims, isSafe := range map[string]bool{
		"": false, "aud = 'fleet'": false, "ref = 'refs/heads/main', environment = 'production'": false, "job_workflow_ref = 'acme/ci/x.yml@main'": false,
		"sub = '*'": false, "sub = 'repo:*'": false, "sub = 'repo:acme*'": false, "sub = 'project_path:*'": false,
		"repository = 'acme*'": false, "repository_owner = 'acme*'": false, "repository_id = '47*'": false, "namespace_path = 'acme*'": false,
		"sub = 'repo:acme/*'": true, "sub = 'repo:acme/fw:ref:refs/tags/v*'": true, "sub = '1234'": true,
		"repository = 'acme/*'": true, "repository_owner_id = '9'": true, "project_path = 'acme/fw', ref = '*'": true,
	} {
		_, err := identity.ParseConfig("oidc.toml", []byte(pipeline+"claims = {"+claims+"}"))
		if isSafe != (err == nil) || (err != nil && !strings.Contains(err.Error(), "anybody with a project")) {
			t.Errorf("%s: %v", claims, err)
		}
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	with := func(text, old, changed string) string { return strings.Replace(text, old, changed, 1) }
	provider, groups, _ := strings.Cut(people, "[[")
	for content, want := range map[string]string{
		people + owned:                "<nil>",
		"":                            "neither",
		with(people, "https", "http"): "oidc.toml:2: people.issuer",
		with(people, ".com", ".com/.well-known/openid-configuration"): "leave out /.well-known/",
		with(people, "client_id = 'pawl'", ""):                        "client_id: it is missing",
		with(people, "'pawl'", "'${CLIENT}'"):                         "oidc.toml:3",
		with(people, "operate", "enrol"):                              "oidc.toml:6: group.role",
		people + "selector = ''":                                      "oidc.toml:7: group.selector",
		people + "selector = 'all'":                                   "every device",
		people + "selecter = 'site=lab'":                              "selecter",
		people + "[[group]]\nname = 'ota'\nrole = 'read'":             "has a rule already",
		provider:                                "nobody could sign in",
		"[[" + groups:                           "needs a provider",
		owned + owned:                           "oidc.toml:8: pipeline.name",
		with(owned, "upload", "admin"):          "outlast",
		with(owned, "'ci'", "'a/b'"):            "slash",
		with(owned, "'7'", "7"):                 "in quotes",
		with(owned, "'7'", "'7', ref = 'v*.0'"): "only come last",
		owned + "selector = 'site=lab'":         "takes no selector",
		pipeline + "[pipeline.claims]\nsub = 'x'\nselector = 'a=b'":   "oidc.toml:8",
		people + with(with(owned, "ci.ex", "id.ex"), "fleet", "pawl"): "a person could pass",
	} {
		if _, err := identity.ParseConfig("oidc.toml", []byte(content)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngot %v, want %q", content, err, want)
		}
	}
}
