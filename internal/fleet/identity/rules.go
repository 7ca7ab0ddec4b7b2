package identity

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// No token's name can have a slash, so neither of these can pass for one, nor for the server.
const (
	personPrefix   = "person/"
	pipelinePrefix = rollout.PipelinePrefix
)

// maxNameBytes is the limit of an e-mail address, of a subject, and of a name in a statement.
const maxNameBytes = 255

// Claims are what a provider has said.
type Claims map[string]jsontext.Value

// values are those of a claim or of its list, as text. A name with dots also reaches into objects.
func (c Claims) values(name string) (texts []string) {
	raw, found := c[name]
	if outer, inner, isPath := strings.Cut(name, "."); !found && isPath {
		var nested Claims
		_ = json.Unmarshal(c[outer], &nested) // Anything else has no claims.
		return nested.values(inner)
	}
	items := []jsontext.Value{raw}
	if raw.Kind() == '[' {
		_ = json.Unmarshal(raw, &items) // It has been read once.
	}
	for _, item := range items {
		var text string
		if kind := item.Kind(); kind == '0' || kind == 't' || kind == 'f' {
			texts = append(texts, string(item))
		} else if kind == '"' && json.Unmarshal(item, &text) == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

// value is empty unless the claim has just one.
func (c Claims) value(name string) string {
	if all := c.values(name); len(all) == 1 {
		return all[0]
	}
	return ""
}

// Person is what the provider has said of somebody. Groups has only those with a rule.
type Person struct {
	Issuer, Subject, Name string
	Groups                []string
}

// OperatorName is the person's name in the audit log and the history. It fits into a statement, as who gave a verdict.
func (p Person) OperatorName() string { return reason.Clip(personPrefix+p.Name, maxNameBytes) }

func (c Config) personOf(claims Claims) Person {
	person := Person{Issuer: c.People.Issuer, Subject: claims.value("sub"), Name: claims.value(c.People.NameClaim)}
	// Anybody may be able to type a colleague's address into their profile.
	isUnproven := c.People.NameClaim == "email" && claims.value("email_verified") == "false"
	if isUnproven || !isShowable(person.Name) {
		person.Name = "subject " + strconv.QuoteToASCII(reason.Clip(person.Subject, maxNameBytes))
	}
	has := claims.values(c.People.GroupsClaim)
	for _, group := range c.Groups {
		if slices.Contains(has, group.Name) {
			person.Groups = append(person.Groups, group.Name)
		}
	}
	return person
}

func isShowable(name string) bool {
	return name != "" && len(name) <= maxNameBytes && visible.Check(name) == nil && !strings.HasPrefix(name, `subject "`)
}

// Operator is what the rules make of a person now.
func (c Config) Operator(person Person) (fleet.Operator, error) {
	var granted []fleet.Operator
	for _, group := range c.Groups {
		if person.Issuer == c.People.Issuer && person.Subject != "" && slices.Contains(person.Groups, group.Name) {
			// A name can change, so the subject tells people apart.
			granted = append(granted, fleet.Operator{Name: person.OperatorName(), Role: group.Role, Selector: group.Selector, Person: "subject/" + person.Subject})
		}
	}
	if len(granted) == 0 {
		return fleet.Operator{}, reason.Unauthenticated.Because("%s is in no group that has a role in this fleet", person.Name).
			Then("ask to be added to one; if you are, the provider does not send it in the claim that groups_claim names")
	}
	return strongest(granted), nil
}

// pipelineOf takes the claims of a token whose signature and time hold.
func (c Config) pipelineOf(issuer string, claims Claims) (fleet.Operator, error) {
	var granted []fleet.Operator
	audience, isOurs := claims.values("aud"), false
	for _, rule := range c.Pipelines {
		if rule.Issuer != issuer || !slices.Contains(audience, rule.Audience) {
			continue
		}
		if isOurs = true; rule.admits(claims) {
			granted = append(granted, fleet.Operator{Name: pipelinePrefix + rule.Name, Role: rule.Role, Selector: rule.Selector, Person: pipelinePrefix + rule.Name})
		}
	}
	// The caller may be a stranger, and learns nothing of the rules.
	switch refuse := reason.Unauthenticated.Because; {
	case !isOurs:
		return fleet.Operator{}, refuse("the OIDC token is for the audience %q, which is not this fleet's", shown(strings.Join(audience, " "))).
			Then("ask for a token with the audience that the server's --oidc file names")
	case len(granted) == 0:
		return fleet.Operator{}, refuse("no rule admits the claims of this OIDC token, whose subject is %q", shown(claims.value("sub"))).
			Then("compare its claims with the server's --oidc file")
	}
	return strongest(granted), nil
}

func shown(text string) string { return reason.Clip(text, maxNameBytes) }

// strongest has the highest role, and of those the whole fleet, or else comes first.
func strongest(granted []fleet.Operator) fleet.Operator {
	rank := func(o fleet.Operator) int {
		return slices.Index([]fleet.Role{fleet.Read, fleet.Upload, fleet.Operate, fleet.Admin}, o.Role)
	}
	return slices.MaxFunc(granted, func(a, b fleet.Operator) int {
		return cmp.Or(rank(a)-rank(b), min(len(b.Selector), 1)-min(len(a.Selector), 1))
	})
}

func (p Pipeline) admits(claims Claims) bool {
	for name, pattern := range p.Claims {
		prefix, isOpen := strings.CutSuffix(pattern, "*")
		matches := func(value string) bool { return value == pattern || (isOpen && strings.HasPrefix(value, prefix)) }
		if !slices.ContainsFunc(claims.values(name), matches) {
			return false
		}
	}
	return true
}

// ownerClaims are those that a stranger cannot choose, at GitHub, at GitLab or anywhere. Each has the
// number of parts, ended by / or :, that it takes to name the owner. With zero it takes all.
var ownerClaims = map[string]int{
	"sub": 2, "repository": 1, "project_path": 1, "namespace_path": 1,
	"repository_id": 0, "repository_owner": 0, "repository_owner_id": 0, "project_id": 0, "namespace_id": 0,
}

// namesOwner reports whether the rule keeps out the issuer's other customers. A branch or an environment does not.
func (p Pipeline) namesOwner() bool {
	for claim, parts := range ownerClaims {
		prefix, isOpen := strings.CutSuffix(p.Claims[claim], "*")
		whole := strings.FieldsFunc(prefix[:strings.LastIndexAny(prefix, "/:")+1], func(r rune) bool { return r == '/' || r == ':' })
		if (prefix != "" && !isOpen) || (parts > 0 && len(whole) >= parts) {
			return true
		}
	}
	return false
}
