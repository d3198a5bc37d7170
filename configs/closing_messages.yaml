# A closing message is a thanks or a goodbye that the agent left without a reply. That is no
# failure, so it is not counted as a turn that could not be read. Case does not matter.
closing_messages:
  # A message with no question mark is a closing one if it holds any of these.
  phrases: [
    obrigado, obrigada, obrigadão, brigado, brigada, obg, agradeço, grato, grata, valeu, vlw,
    tchau, até logo, até mais, até breve, era só isso, é só isso, só isso mesmo, pode encerrar,
    thank, thanks, thx, appreciate, bye, goodbye, that's all, that is all, that will be all,
    nothing else, have a great day, have a good day, have a nice day, take care, cheers,
    gracias, adiós, hasta luego
  ]
  # So is a session's last message if it is just one of these.
  whole_messages: [
    ok, okay, certo, entendi, beleza, blz, tá bom, ta bom, tudo bem, perfeito, ótimo, combinado,
    só isso, great, perfect, got it, alright, all right, understood, you too, 👍, 🙏
  ]
