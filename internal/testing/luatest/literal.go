package luatest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/lua"
)

func (e Exchange) literal() (string, error) {
	var filters strings.Builder
	for _, filter := range e.Filters {
		metadata, err := jsonLiteral(filter.Metadata)
		if err != nil {
			return "", fmt.Errorf("route metadata %s: %w", filter.Metadata, err)
		}
		fmt.Fprintf(&filters, "{script = %s, metadata = %s},", lua.Quote(filter.Script), metadata)
	}
	return fmt.Sprintf("{filters = {%s}, request = %s, response = %s}", &filters, e.Request.literal(), e.Response.literal()), nil
}

func (m Message) literal() string {
	var headers strings.Builder
	for _, header := range m.Headers {
		fmt.Fprintf(&headers, "{name = %s, value = %s},", lua.Quote(header.Name), lua.Quote(header.Value))
	}
	return fmt.Sprintf("{headers = {%s}, body = %s}", &headers, lua.Quote(m.Body))
}

// jsonLiteral spells a JSON value in Lua.
func jsonLiteral(value json.RawMessage) (string, error) {
	text := strings.TrimSpace(string(value))
	if text == "" || text == "null" {
		return "nil", nil
	}
	switch text[0] {
	case '"':
		err := json.Unmarshal(value, &text)
		return lua.Quote(text), err
	case '{':
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil {
			return "", err
		}
		return tableLiteral(fields, lua.Quote)
	case '[':
		var items []json.RawMessage
		if err := json.Unmarshal(value, &items); err != nil {
			return "", err
		}
		return tableLiteral(maps.Collect(slices.All(items)), func(index int) string { return strconv.Itoa(index + 1) })
	}
	return text, nil
}

func tableLiteral[Key comparable](fields map[Key]json.RawMessage, spell func(Key) string) (string, error) {
	var table strings.Builder
	for key, field := range fields {
		value, err := jsonLiteral(field)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&table, "[%s] = %s,", spell(key), value)
	}
	return "{" + table.String() + "}", nil
}
