package luatest

import "strings"

// Header is one line of a message's headers. Names are in lower case.
type Header struct{ Name, Value string }

// Message is a request or a response. Pseudo headers such as ":path" and ":status" are among its headers.
type Message struct {
	Headers []Header
	Body    string
}

// Headers makes a message without a body from names and values in turn.
func Headers(pairs ...string) Message {
	var message Message
	for index := 0; index < len(pairs); index += 2 {
		message.Headers = append(message.Headers, Header{strings.ToLower(pairs[index]), pairs[index+1]})
	}
	return message
}

// Values lists the values of a header, in order.
func (m Message) Values(name string) []string {
	var values []string
	for _, header := range m.Headers {
		if strings.EqualFold(header.Name, name) {
			values = append(values, header.Value)
		}
	}
	return values
}

// Get joins the values of a header with commas.
func (m Message) Get(name string) string { return strings.Join(m.Values(name), ",") }
