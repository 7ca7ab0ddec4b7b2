package bundlefile

import (
	"bytes"
	"encoding/asn1"
	"errors"
)

// The first bytes of the elements that are looked for.
const (
	tagOctets      = 0x04
	tagSequence    = 0x30
	tagContext     = 0x80
	tagConstructed = 0x20
	tagFirstOption = tagContext | tagConstructed
)

// Both are far above what any signature needs.
const (
	maxDepth    = 32
	maxElements = 1 << 18
)

var errEncoding = errors.New("its signature is not valid CMS")

// element is a value in BER. A signing service may leave lengths open, which RAUC takes and encoding/asn1 does not.
type element struct {
	tag byte
	// whole includes the tag and the length. content is nil if there are children.
	whole, content []byte
	children       []element
}

// child is empty if there is none, so that a path needs only one check.
func (e element) child(index int) element {
	if index < 0 || index >= len(e.children) {
		return element{}
	}
	return e.children[index]
}

func (e element) find(tag byte) element {
	for _, child := range e.children {
		if child.tag == tag {
			return child
		}
	}
	return element{}
}

// octets joins the pieces of a string.
func (e element) octets() []byte {
	joined := append([]byte{}, e.content...)
	for _, piece := range e.children {
		joined = append(joined, piece.octets()...)
	}
	return joined
}

func (e element) oid() string {
	var oid asn1.ObjectIdentifier
	_, _ = asn1.Unmarshal(e.whole, &oid) // Anything else is no identifier that is looked for.
	return oid.String()
}

type berParser struct{ elements int }

// parse reads the element at the start of input.
func (p *berParser) parse(input []byte, depth int) (element, error) {
	if p.elements++; len(input) < 2 || depth > maxDepth || p.elements > maxElements {
		return element{}, errEncoding
	}
	e := element{tag: input[0]}
	constructed := e.tag&tagConstructed != 0
	if isOpen := input[1] == 0x80; isOpen && constructed {
		return p.parseChildren(e, input, 2, []byte{0, 0}, depth)
	}
	start, length := 2, int64(input[1])
	if digits := int(length) - 0x80; digits >= 0 {
		if start += digits; digits == 0 || digits > 4 || start > len(input) {
			return element{}, errEncoding
		}
		length = 0
		for _, digit := range input[2:start] {
			length = length<<8 | int64(digit)
		}
	}
	if length > int64(len(input)-start) {
		return element{}, errEncoding
	}
	if e.whole = input[:start+int(length)]; constructed {
		return p.parseChildren(e, e.whole, start, nil, depth)
	}
	e.content = e.whole[start:]
	return e, nil
}

// parseChildren reads up to the end mark or, with none, to the end of input.
func (p *berParser) parseChildren(e element, input []byte, offset int, endMark []byte, depth int) (element, error) {
	atEnd := func() bool {
		if endMark == nil {
			return offset == len(input)
		}
		return bytes.HasPrefix(input[offset:], endMark)
	}
	for !atEnd() {
		child, err := p.parse(input[offset:], depth+1)
		if err != nil {
			return element{}, err
		}
		e.children, offset = append(e.children, child), offset+len(child.whole)
	}
	e.whole = input[:offset+len(endMark)]
	return e, nil
}
