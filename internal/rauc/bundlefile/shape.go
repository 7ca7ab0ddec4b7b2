package bundlefile

import (
	"regexp"
	"slices"
)

// Much of a CMS structure is not signed, and RAUC refuses damage there too. Each pattern is
// of the children of an element, with one letter for each: see letters.
var (
	contentInfoShape  = regexp.MustCompile(`^d0$`)
	signedDataShape   = regexp.MustCompile(`^iSs0?1?S$`)
	encapsulatedShape = regexp.MustCompile(`^d0?$`)
	signerShape       = regexp.MustCompile(`^i[sk]s0?so1?$`)
	algorithmShape    = regexp.MustCompile(`^d[ns]?$`)
	issuerSerialShape = regexp.MustCompile(`^(si)?$`)

	letters = map[byte]byte{
		0x02: 'i', 0x05: 'n', 0x06: 'd', tagOctets: 'o', tagOctets | tagConstructed: 'o', tagSequence: 's', tagSet: 'S',
		tagContext: 'k', tagFirstOption: '0', tagSecondOption: '1',
	}
)

func (e element) has(shape *regexp.Regexp) bool {
	spelled := make([]byte, len(e.children))
	for i, child := range e.children {
		spelled[i] = letters[child.tag]
	}
	return shape.Match(spelled)
}

func (e element) wraps(letter byte) bool {
	return len(e.children) == 1 && letters[e.child(0).tag] == letter
}

func isSignedData(top element) bool {
	signed := top.child(1).child(0)
	if top.tag != tagSequence || !top.has(contentInfoShape) || !top.child(1).wraps('s') || !signed.has(signedDataShape) {
		return false
	}
	content, signers := signed.child(2), signed.child(len(signed.children)-1).children
	if isInline := len(content.children) > 1; !content.has(encapsulatedShape) || (isInline && !content.child(1).wraps('o')) {
		return false
	}
	return len(signers) > 0 && all(signers, isSigner) && all(signed.child(1).children, isAlgorithm)
}

func isSigner(e element) bool {
	return e.tag == tagSequence && e.has(signerShape) && e.child(1).has(issuerSerialShape) && isAlgorithm(e.child(2))
}

func isAlgorithm(e element) bool { return e.tag == tagSequence && e.has(algorithmShape) }

func all(elements []element, holds func(element) bool) bool {
	return !slices.ContainsFunc(elements, func(e element) bool { return !holds(e) })
}
