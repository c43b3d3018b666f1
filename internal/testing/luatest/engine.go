package luatest

import (
	"fmt"
	"os/exec"
	"strings"

	gopherlua "github.com/yuin/gopher-lua"
)

// Engine runs a Lua program and gives the string that it returns.
type Engine func(program string) (string, error)

// Gopher is the Engine that needs only Go. Unlike LuaJIT, it cannot respond from inside pcall.
func Gopher(program string) (string, error) {
	state := gopherlua.NewState(gopherlua.Options{RegistrySize: 256, RegistryMaxSize: 1 << 20, MinimizeStackMemory: true})
	defer state.Close()
	if err := state.DoString(program); err != nil {
		return "", err
	}
	return state.ToString(-1), nil
}

// LuaJIT is the Engine of the luajit program at path, the interpreter that Envoy embeds.
func LuaJIT(path string) Engine {
	return func(program string) (string, error) {
		var stderr strings.Builder
		command := exec.Command(path, "-e", `io.write(assert(loadstring(io.read("*a"), "mock"))())`)
		command.Stdin, command.Stderr = strings.NewReader(program), &stderr
		output, err := command.Output()
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, &stderr)
		}
		return string(output), nil
	}
}
