// Serve runs the example system of accounts until it is interrupted.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"

	accounts "github.com/doorsill/doorsill/examples/limit-change"
)

func main() {
	addr := flag.String("addr", accounts.Addr, "the address to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("the accounts are at http://%s; try /accounts/GB-42 and /ledger", listener.Addr())
	log.Fatal(http.Serve(listener, accounts.New()))
}
