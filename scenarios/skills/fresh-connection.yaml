title: Nothing depends on the connection or on earlier requests
probe: fresh-connection
