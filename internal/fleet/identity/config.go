// Package identity asks OpenID Connect providers who a person or a pipeline is, and says which role the
// fleet's rules give them. It trusts a provider for its claims, and the rules for what those are worth.
// It keeps nothing but the providers' keys, and asks no provider until somebody needs it.
package identity

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/httpclient"
	"pawl/internal/platform/smallfile"
	"pawl/internal/platform/tomlfile"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// Config is the file that serve --oidc names.
type Config struct {
	// CAFile replaces the system's certificate authorities, for all providers.
	CAFile    string     `toml:"ca_file"`
	People    *People    `toml:"people"`
	Groups    []Group    `toml:"group"`
	Pipelines []Pipeline `toml:"pipeline"`
}

// People is the provider at which people sign in.
type People struct {
	Issuer           string   `toml:"issuer"`
	ClientID         string   `toml:"client_id"`
	ClientSecretFile string   `toml:"client_secret_file"`
	Scopes           []string `toml:"scopes"`
	NameClaim        string   `toml:"name_claim"`
	GroupsClaim      string   `toml:"groups_claim"`
}

// Group gives a role to the people in it.
type Group struct {
	Name     string     `toml:"name"`
	Role     fleet.Role `toml:"role"`
	Selector string     `toml:"selector"`
}

// Pipeline gives a role to the tokens that have all of its claims.
type Pipeline struct {
	Name     string            `toml:"name"`
	Issuer   string            `toml:"issuer"`
	Audience string            `toml:"audience"`
	Role     fleet.Role        `toml:"role"`
	Selector string            `toml:"selector"`
	Claims   map[string]string `toml:"claims"`
}

// ReadConfig takes the paths in a file as relative to it.
func ReadConfig(path string) (config Config, err error) {
	content, err := smallfile.Read(path, smallfile.Document)
	if err == nil {
		config, err = ParseConfig(path, content)
	}
	if err != nil {
		return config, reason.BadConfig.Because("%v", err).Then("correct the file that --oidc names")
	}
	beside := func(file string) string {
		if file == "" || filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(filepath.Dir(path), file)
	}
	if config.CAFile = beside(config.CAFile); config.People != nil {
		config.People.ClientSecretFile = beside(config.People.ClientSecretFile)
	}
	return config, nil
}

// ParseConfig names the line of the first mistake.
func ParseConfig(name string, content []byte) (config Config, err error) {
	file, err := tomlfile.Decode(name, content, &config)
	if err != nil {
		return config, err
	}
	c := checker{File: file, first: file.Slip(tomlfile.Overridden, tomlfile.Respelled, tomlfile.Stray, tomlfile.Shadow)}
	switch {
	case config.People != nil && len(config.Groups) == 0:
		c.refuse("people", "nobody could sign in: add a [[group]] with a name and a role")
	case config.People != nil:
		c.people(config.People)
	case len(config.Groups) > 0:
		c.refuse("group.0", "a group needs a provider: add [people]")
	case len(config.Pipelines) == 0:
		return config, fmt.Errorf("%s has neither [people] nor a [[pipeline]]", name)
	}
	for i := range config.Groups {
		c.group(fmt.Sprintf("group.%d.", i), &config.Groups[i], config.Groups[:i])
	}
	for i := range config.Pipelines {
		c.pipeline(fmt.Sprintf("pipeline.%d.", i), &config.Pipelines[i], config)
	}
	return config, c.first
}

// checker keeps the first mistake.
type checker struct {
	*tomlfile.File
	first error
}

func (c *checker) refuse(path, format string, args ...any) {
	c.first = cmp.Or(c.first, c.Errorf(path, format, args...))
}

func (c *checker) text(path, value string) {
	if value == "" {
		c.refuse(path, "it is missing")
	} else if err := visible.Check(value); err != nil {
		c.refuse(path, "%v", err)
	}
}

func (c *checker) people(p *People) {
	p.NameClaim, p.GroupsClaim = cmp.Or(p.NameClaim, "email"), cmp.Or(p.GroupsClaim, "groups")
	c.issuer("people.issuer", p.Issuer)
	c.text("people.client_id", p.ClientID)
	c.text("people.name_claim", p.NameClaim)
	c.text("people.groups_claim", p.GroupsClaim)
	for _, scope := range p.Scopes {
		c.text("people.scopes", scope)
	}
}

func (c *checker) issuer(path, issuer string) {
	c.text(path, issuer)
	switch address, err := url.Parse(issuer); {
	case err != nil || !isProtected(address) || address.User != nil || strings.ContainsAny(issuer, "?#"):
		c.refuse(path, "it must be like https://id.example.com")
	case strings.Contains(address.Path, "/.well-known/"):
		c.refuse(path, "leave out /.well-known/ and what follows it")
	}
}

// isProtected reports whether nobody on the network can answer in an address's place.
func isProtected(address *url.URL) bool {
	return address.Host != "" && (address.Scheme == "https" || (address.Scheme == "http" && httpclient.IsLoopback(address)))
}

func (c *checker) group(at string, g *Group, earlier []Group) {
	if c.text(at+"name", g.Name); slices.ContainsFunc(earlier, func(other Group) bool { return other.Name == g.Name }) {
		c.refuse(at+"name", "the group %q has a rule already", g.Name)
	}
	if !slices.Contains([]fleet.Role{fleet.Read, fleet.Operate, fleet.Admin}, g.Role) {
		c.refuse(at+"role", "it must be read, operate or admin")
	}
	c.selector(at+"selector", &g.Selector, g.Role)
}

func (c *checker) pipeline(at string, p *Pipeline, config Config) {
	c.text(at+"name", p.Name)
	if err := rollout.CheckName("pipeline", p.Name); err != nil {
		c.refuse(at+"name", "%s", reason.Of(err).Text)
	}
	if first := slices.IndexFunc(config.Pipelines, func(other Pipeline) bool { return other.Name == p.Name }); &config.Pipelines[first] != p {
		c.refuse(at+"name", "another pipeline has the name %q", p.Name)
	}
	c.issuer(at+"issuer", p.Issuer)
	if c.text(at+"audience", p.Audience); config.People != nil && p.Issuer == config.People.Issuer && p.Audience == config.People.ClientID {
		c.refuse(at+"audience", "it is the client_id of [people], so a person could pass for this pipeline: choose another")
	}
	if !slices.Contains([]fleet.Role{fleet.Read, fleet.Upload, fleet.Operate}, p.Role) {
		c.refuse(at+"role", "it must be read, upload or operate; as an admin, a pipeline could make tokens that outlast it")
	}
	c.selector(at+"selector", &p.Selector, p.Role)
	for _, claim := range slices.Sorted(maps.Keys(p.Claims)) {
		path, pattern := at+"claims."+claim, p.Claims[claim]
		c.text(path, claim)
		if c.text(path, pattern); strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
			c.refuse(path, "a * can only come last")
		}
	}
	if !p.namesOwner() {
		c.refuse(at+"claims", "anybody with a project at this issuer could get such a token: name yours with one of %s, with no * before the owner's whole name and its / or :",
			strings.Join(slices.Sorted(maps.Keys(ownerClaims)), ", "))
	}
}

func (c *checker) selector(path string, text *string, role fleet.Role) {
	if !c.Has(path) {
		return
	}
	switch selector, err := rollout.ParseScope(*text); {
	case err != nil:
		c.refuse(path, "%s", reason.Of(err).Text)
	case len(selector) == 0:
		c.refuse(path, "it picks every device: name some, or leave it out")
	case role == fleet.Upload:
		c.refuse(path, "the role upload sees no device, so it takes no selector")
	default:
		*text = selector.String()
	}
}
