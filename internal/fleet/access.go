package fleet

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

// Access is what an operation asks of its operator. A Role asks for the whole fleet too, so an
// operation is refused to an operator with a selector until it has been made safe, and says Scoped.
type Access interface {
	// Check says why the operator is refused, if they are.
	Check(Operator) error
}

// Scoped is a role for an operation that keeps to its operator's selector.
type Scoped Role

// Check asks only for the role.
func (s Scoped) Check(by Operator) error {
	if by.May(Role(s)) {
		return nil
	}
	refusal := reason.Forbidden.Because("%s has the role %s, and this takes %s", rollout.Called(by.Name), by.Role, s)
	if rollout.IsTokenName(by.Name) {
		return refusal
	}
	return refusal.Then("ask somebody who has that role, or have it granted in the server's --oidc file")
}

// Check asks for the role, on the whole fleet.
func (r Role) Check(by Operator) error {
	if err := Scoped(r).Check(by); err != nil || by.Selector == "" {
		return err
	}
	return reason.Forbidden.Because("%s is limited to the devices with %s, and this concerns the whole fleet", rollout.Called(by.Name), reason.Clip(by.Selector, 200)).
		Then("ask an operator who has no selector")
}
