package server

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// tickets let a device resume its TLS session with any replica that has the same TLS key, also after a restart.
//
// That is sound for TLS 1.3, where a resumed session makes new keys, so a stolen TLS key opens no recorded traffic.
// Such a ticket says nothing of who the client is: a client certificate counts only in a full handshake.
// A ticket of TLS 1.2 holds the traffic's own key, so its key is random and stays in this process.
type tickets struct {
	certificate *certificate
	ownKeys     tls.Config
	// forHawkbit makes each client with a certificate show it again: a hawkBit client may have no other credential.
	forHawkbit bool
}

// ticketKeys returns a config that is good only for sealing and opening tickets.
func ticketKeys(pair tls.Certificate) (*tls.Config, error) {
	secret, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "pawl session tickets", sha256.Size)
	if err != nil {
		return nil, err
	}
	keys := new(tls.Config)
	keys.SetSessionTicketKeys([][32]byte{[32]byte(key)})
	return keys, nil
}

func (t *tickets) keys(connection tls.ConnectionState) *tls.Config {
	if connection.Version < tls.VersionTLS13 {
		return &t.ownKeys
	}
	return t.certificate.ticketKeys()
}

func (t *tickets) wrap(connection tls.ConnectionState, session *tls.SessionState) (_ []byte, err error) {
	if connection.Version >= tls.VersionTLS13 && len(connection.PeerCertificates) > 0 {
		if t.forHawkbit {
			return []byte{0}, nil // No key opens this ticket.
		}
		if session, err = withoutCertificates(session, connection.PeerCertificates[0]); err != nil {
			return nil, err
		}
	}
	return t.keys(connection).EncryptTicket(connection, session)
}

func (t *tickets) unwrap(ticket []byte, connection tls.ConnectionState) (*tls.SessionState, error) {
	return t.keys(connection).DecryptTicket(ticket, connection)
}

// withoutCertificates empties a session's list of certificates, which would cross the link twice at each resumption,
// inside the tickets. Go has no call for it. It encodes the list as TLS 1.3 does: its length, the first one's length, the first.
func withoutCertificates(session *tls.SessionState, first *x509.Certificate) (*tls.SessionState, error) {
	const lengthBytes = 3
	encoded, err := session.Bytes()
	if err != nil {
		return nil, err
	}
	if start := bytes.Index(encoded, first.Raw) - 2*lengthBytes; start >= 0 {
		length := int(encoded[start])<<16 | int(encoded[start+1])<<8 | int(encoded[start+2])
		if end := start + lengthBytes + length; end <= len(encoded) {
			return tls.ParseSessionState(slices.Concat(encoded[:start], make([]byte, lengthBytes), encoded[end:]))
		}
	}
	return nil, errors.New("the TLS session has no list of the client's certificates")
}
