"""What ports are commonly used for. A port is a hint, never proof."""

WEB = {80, 443, 3128, 8000, 8080, 8443, 9443}

# Services that a person logs in to with a password, and Zeek's names for them on any port.
LOGIN = {21: "FTP", 22: "SSH", 23: "Telnet", 2222: "SSH", 2323: "Telnet", 3389: "RDP"}
LOGIN |= dict.fromkeys(range(5900, 5904), "VNC")
LOGIN_SERVICES = {"ftp": "FTP", "ssh": "SSH", "rdp": "RDP", "rfb": "VNC"}

REMOTE_ADMIN = {22: "SSH", 139: "SMB", 445: "SMB", 3389: "RDP", 5985: "WinRM", 5986: "WinRM"}

# Kerberos, RPC, LDAP, databases and caches, where programs repeat one short request.
APPLICATION = {88, 135, 389, 636, 3268, 1433, 1521, 3306, 5432, 6379, 9200, 11211, 27017}

# UDP infrastructure, which is periodic and often unanswered: names, addresses, time, discovery,
# monitoring, logging and NAT traversal.
INFRASTRUCTURE = {
    *(53, 137, 138, 5353, 5355),
    *(67, 68, 546, 547),
    *(123, 1900, 3702, 5351),
    *(161, 162, 514),
    *(500, 3478, 3544, 4500),
}

# Windows update sharing and BitTorrent, which try many peers and find most of them gone.
PEER_TO_PEER = {7680, *range(6881, 6890), 51413}

TRACEROUTE = (33434, 33534)

# Where everyday software goes on the internet.
EVERYDAY = {
    *WEB,
    *INFRASTRUCTURE,
    *PEER_TO_PEER,
    *(21, 22, 43, 853),  # FTP, SSH, WHOIS, DNS over TLS
    *(25, 110, 143, 465, 587, 993, 995),  # mail
    *(1883, 8883, 5222, 5223, 5228, 5229, 5230, 5671),  # MQTT, XMPP, Apple and Google push, AMQP
    *(554, 1935, 4070, 5060, 5061, 5349, 8801),  # streaming, Spotify, SIP, TURN, Zoom
    *(3479, 3480, 3481, *range(19302, 19310)),  # Teams and Meet
    *(1194, 1723, 41641, 51820),  # OpenVPN, PPTP, Tailscale, WireGuard
    *(3074, 5938, *range(27015, 27051)),  # Xbox, TeamViewer, Steam
}

# Echo, timestamp and address-mask requests, and IPv6's echo request.
ICMP_REQUESTS = {8, 13, 17, 128}
