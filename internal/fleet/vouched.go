package fleet

import "time"

// Vouched is set for an operator whom an OpenID Connect provider vouches for.
type Vouched struct {
	// Until is when a request that showed an ID token can no longer act.
	Until time.Time
	// Session is the secret of a person's session, without which the provider cannot be asked again.
	Session string
}
