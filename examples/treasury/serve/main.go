// Serve runs the example ERP and bank until it is interrupted.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"

	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

func main() {
	addr := flag.String("addr", treasury.Addr, "the address to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("the ERP and the bank are at http://%s; try /invoices and /ledger", listener.Addr())
	log.Fatal(http.Serve(listener, treasury.New()))
}
