package rollout

import "strings"

// Person is who stands behind an operator. For one who has signed in elsewhere it is any text that stays the same.
// Of a token the fleet knows only who made it, so that has its line of makers, as in "token:admin/ci".
type Person string

const tokenPrefix = "token:"

// PipelinePrefix begins the name and the person of a pipeline that shows its own OIDC token.
const PipelinePrefix = "pipeline/"

func (p Person) isPipeline() bool { return strings.HasPrefix(string(p), PipelinePrefix) }

// PersonOfToken takes an empty maker for a token that the server made. One that a signed-in person made is that person.
func PersonOfToken(name string, maker Person) Person {
	switch {
	case maker == "":
		return Person(tokenPrefix + name)
	case maker.isToken():
		return maker + "/" + Person(name) // A token's name has no slash, and is never used again.
	}
	return maker
}

func (p Person) isToken() bool { return strings.HasPrefix(string(p), tokenPrefix) }

// made reports whether the other token stems from this one, whose holder may therefore have both secrets.
func (p Person) made(other Person) bool {
	return p.isToken() && strings.HasPrefix(string(other), string(p)+"/")
}

// IsTokenName is false for a person or a pipeline from a provider, whose names have a slash.
func IsTokenName(operator string) bool { return !strings.Contains(operator, "/") }

// Called is an operator's name in a sentence.
func Called(operator string) string {
	if IsTokenName(operator) {
		return "token " + operator
	}
	return operator
}

// Actor is an operator, as far as the rule of the second person asks.
type Actor struct {
	Name   string `json:"name"`
	Person Person `json:"person"`
}
