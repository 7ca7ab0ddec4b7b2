package fleet

import "time"

// Vouched is set for an operator whom an OpenID Connect provider vouches for.
type Vouched struct {
	// Until is when the provider's word stops counting, unless a session renews it.
	Until time.Time
	// Session is the secret of a person's session, without which the provider cannot be asked again.
	Session string
}
